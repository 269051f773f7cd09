"""Run the pieces of a stage through joblib."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController

from skdag.data import Dataset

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
    _shipped: WeakKeyDictionary = field(default_factory=WeakKeyDictionary, init=False, repr=False)

    def map(
        self, stage: str, function: Callable[..., Result], pieces: Sequence[Any], *shared: Any
    ) -> list[Result]:
        """Return ``function(*shared, piece)`` for each piece, in order.

        Pieces must not depend on ``n_jobs`` for their results. A ``Dataset`` that is itself one
        of ``shared`` travels to a Dask cluster once, however many stages use it.
        """
        # joblib forgets the configured n_jobs when a preference changes the backend.
        n_jobs = self.n_jobs or get_active_backend(prefer=None, require=None)[1]
        backend = get_active_backend(prefer="threads")[0]
        with _one_blas_thread():
            for value in shared:
                if isinstance(value, Dataset):  # or each worker would compute it for itself
                    value.precompute_gram(n_jobs)
            if len(pieces) < 2 or n_jobs == 1 or backend.effective_n_jobs(n_jobs) == 1:
                results = (function(*shared, piece) for piece in pieces)
            else:
                # scikit-learn's Parallel would rewrite the warning filters, which threads share.
                run, arguments = partial(_run, get_config(), function), self._ship(backend, shared)
                results = Parallel(
                    n_jobs,
                    prefer="threads",
                    return_as="generator" if backend.supports_return_generator else "list",
                    mmap_mode="c",  # a read-only array would compile each kernel a second time
                )(delayed(partial(run, piece))(*arguments) for piece in pieces)
            return list(self.track(stage, results, len(pieces)))

    def _ship(self, backend: Any, shared: Sequence[Any]) -> Sequence[Any]:
        """Under the Dask backend, swap the arguments for futures.

        Left to itself, joblib scatters them anew for each stage, and they die with the worker
        that holds them. The result of a task is one that the scheduler can restore.
        """
        client = getattr(backend, "client", None)
        if client is None:
            return shared
        for value in shared:
            if isinstance(value, Dataset) and value not in self._shipped:
                self._shipped[value] = _submit(client, value)
        return [
            self._shipped[value] if isinstance(value, Dataset) else _submit(client, value)
            for value in shared
        ]

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return Workers, (1,)  # in another process there is nobody to report to


def _submit(client: Any, value: Any) -> Any:
    import dask

    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        return client.submit(partial(_shared, value), pure=False)


def _shared(value: Any) -> Any:
    return value


def _run(config: dict, function: Callable[..., Result], piece: Any, *shared: Any) -> Result:
    with config_context(**config), _one_blas_thread():
        return function(*shared, piece)


def _one_blas_thread() -> AbstractContextManager[Any]:
    """Keep workers from oversubscribing the cores, and sums in one order for every ``n_jobs``."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # slow, as it inspects every loaded library


def batches(items: Sequence[Any] | np.ndarray, size: int) -> Iterator[Any]:
    """Cut items into runs of at most ``size``."""
    return (items[start : start + size] for start in range(0, len(items), size))
