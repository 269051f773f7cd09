"""Run the pieces of a stage through joblib."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from sklearn.utils.parallel import Parallel, delayed

Result = TypeVar("Result")
Tracker = Callable[[str, Iterable[Any], int], Iterable[Any]]


def _untracked(stage: str, results: Iterable[Any], total: int) -> Iterable[Any]:
    return results


@dataclass(frozen=True)
class Workers:
    """Where the pieces of a stage run, and who hears of their progress.

    ``track(stage, results, total)`` passes on the results of a stage as they arrive.
    """

    n_jobs: int | None = None
    track: Tracker = _untracked

    def map(
        self, stage: str, function: Callable[..., Result], pieces: Sequence[Any], *shared: Any
    ) -> list[Result]:
        """Return ``function(*shared, piece)`` for each piece, in order.

        Pieces must not depend on ``n_jobs`` for their results. ``shared`` is passed as direct
        arguments, which is what lets Dask ship it once.
        """
        parallel = Parallel(self.n_jobs, prefer="threads", return_as="generator")
        results = parallel(delayed(function)(*shared, piece) for piece in pieces)
        return list(self.track(stage, results, len(pieces)))


def batches(items: Sequence[Any], size: int) -> Iterator[Sequence[Any]]:
    """Cut items into runs of at most ``size``."""
    return (items[start : start + size] for start in range(0, len(items), size))
