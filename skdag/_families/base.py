"""What a kind of node provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, Protocol, Self

import numpy as np

from skdag._families.distributions import Distribution
from skdag.data import Dataset
from skdag.data._design import whitened_contrasts


class NodeModel(Protocol):
    """The distribution of a variable given others, allowing for having been fitted on few rows.

    It reads standardised values and level codes. The last axis of ``inputs`` runs over ``given``.
    ``draw`` returns a copy whose parameters are one draw from their posterior.
    """

    given: list[int]
    is_discrete: bool

    def predict(self, inputs: np.ndarray) -> Distribution: ...

    def draw(self, data: Dataset, rng: np.random.Generator) -> Self: ...


class Family(ABC):
    """One kind of node: its stand-in columns, its likelihood, and how it predicts and draws.

    The order search, the proposals and the tests see only the stand-in columns, in the Gram
    matrix. The full score calls ``summarizer``, and the fitted network calls ``fit``.
    """

    name: ClassVar[str]  # as in ``kinds_``
    # A detached kernel ``(work, fitter, node, parents, out)`` that fills ``out`` with a summary.
    summarizer: ClassVar[Callable[..., int]]
    # Whether that passes over the rows. If those are not independent, the stand-in is scored.
    reads_rows: ClassVar[bool] = True

    def contrasts(self, shares: np.ndarray) -> np.ndarray:
        """Return each level's stand-in columns, which have mean zero and identity covariance."""
        return whitened_contrasts(shares)

    def stand_in(self, values: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
        """Return the column that stands for a node without levels, unless that is its values."""
        return None

    def take(self, rows: np.ndarray) -> Self:
        """Return the family for some of the rows, if it keeps anything by row."""
        return self

    def is_searched(self, data: Dataset) -> bool:
        """Tell whether a search should score a node without levels by this, or by its stand-in."""
        return True

    def response(self, data: Dataset, node: int) -> np.ndarray:
        """Return what else ``summarizer`` reads of a node, of shape (n, n_rows)."""
        return np.empty((0, data.n_rows))

    def baseline(self, data: Dataset, node: int) -> float:
        """Return the objective of ``summarizer``'s fit without parents, which it subtracts."""
        return 0.0

    @abstractmethod
    def fit(
        self,
        data: Dataset,
        node: int,
        parents: list[int],
        covariates: list[int],
        variant: int | None,
    ) -> NodeModel:
        """Fit the model that the full score chose: the additive one, or one of the variants."""


def gather_inputs(model: NodeModel, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return a model's inputs for some rows of a table of shape (n_variables, n_rows)."""
    return table[np.array(model.given, dtype=np.intp), rows[:, None]]


class Regression:
    """A model that is linear in the design columns of ``given``."""

    def __init__(self, data: Dataset, given: Sequence[int]) -> None:
        self.given = list(given)
        self.contrasts = [data.contrasts.get(variable) for variable in given]

    def design(self, inputs: np.ndarray) -> np.ndarray:
        if all(contrasts is None for contrasts in self.contrasts):
            return inputs
        blocks = [
            inputs[..., [k]] if contrasts is None else contrasts[inputs[..., k].astype(np.intp)]
            for k, contrasts in enumerate(self.contrasts)
        ]
        return np.concatenate(blocks, axis=-1)


class AmountModel(Regression):
    """A model that predicts ``Amounts``, with densities in the user's own units."""

    is_discrete = True  # in that no normal distribution stands for it
