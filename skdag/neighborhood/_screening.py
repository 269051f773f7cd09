"""The default selector: the strongest partial correlations."""

from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtrc, chdtri
from sklearn.utils import check_scalar

from skdag._linear.lambdas import GramWork
from skdag.data import Dataset
from skdag.neighborhood._base import NeighborhoodSelector, Request
from skdag.neighborhood._strongest import screen

_CHANCE_PROPOSALS = 4  # expected for each node under lam="auto"


class ScreeningSelector(NeighborhoodSelector):
    """Propose the variables most correlated with a node, given its known predictors.

    It is quick and generous, and is meant to be asked again as a search learns each node's
    parents. A categorical variable needs the same tail probability as a continuous one.
    Where the search has seen curves or interactions, it also proposes the variables that act so.

    Parameters
    ----------
    lam : float, "auto" or "ebic", default="auto"
        The least absolute partial correlation, between 0 and 1. ``"auto"`` takes the one that
        four nodes would pass by chance, and ``"ebic"`` the one at which a variable starts to
        lower the extended BIC with ``gamma = 0``.
    max_neighbors : int or None, default=10
        The most variables proposed for a node at one time, besides the square of the number of
        its known predictors, which makes room in dense graphs. None sets no limit.

    Examples
    --------
    >>> import numpy as np
    >>> from skdag.data import Dataset
    >>> from skdag.neighborhood import ScreeningSelector
    >>> chain = Dataset(np.random.default_rng(0).normal(size=(200, 3)).cumsum(axis=1))
    >>> ScreeningSelector(lam=0.3).select(chain, 2, given=())
    [0, 1]
    >>> ScreeningSelector(lam=0.3).select(chain, 2, given=(1,))
    []
    """

    _batch_size = 256

    def __init__(self, lam: float | str = "auto", max_neighbors: int | None = 10) -> None:
        self.lam = lam
        self.max_neighbors = max_neighbors

    def select(self, data: Dataset, node: int, given: Sequence[int]) -> list[int]:
        """Return the variables whose partial correlation with the node is largest."""
        return sorted(self._screen(data, [Request(node, given)])[:, 1].tolist())

    def _select_batch(self, data: Dataset, requests: Sequence[Request]) -> np.ndarray:
        is_overridden = type(self).select is not ScreeningSelector.select
        return (super()._select_batch if is_overridden else self._screen)(data, requests)

    def _screen(self, data: Dataset, requests: Sequence[Request]) -> np.ndarray:
        if self.max_neighbors is not None:
            check_scalar(self.max_neighbors, "max_neighbors", Integral, min_val=1)
        n_columns = max(len(given) for _, given, _ in requests) * int(data.widths.max())
        n_columns = min(n_columns, len(data.gram))
        work = GramWork.allocate(data, n_columns, len(data.gram))
        variables = np.arange(data.n_variables)
        widths = {int(data.widths[request.node]) for request in requests}
        # The slack lets a variable with no correlation at all pass a lam of 0.
        bounds = {w: np.exp(1e-9 - self._entry_statistics(data, w) / data.size) for w in widths}

        found = []
        for node, given, descendants in requests:
            limit = (self.max_neighbors or data.n_variables) + len(given) ** 2
            best = np.empty(min(limit, data.n_variables), dtype=np.int64)
            parents = np.array([*given, len(given)], dtype=np.int64)
            bits = np.frombuffer(descendants.to_bytes(len(variables) // 8 + 1, "little"), np.uint8)
            bound = bounds[data.widths[node]]
            found.append(best[: screen(work, node, parents, variables, bound, bits, best)])
            if data.hints is not None:
                hinted = self._hinted(data.hints, node, bound)
                found[-1] = np.union1d(found[-1], hinted[~np.isin(hinted, given)])
        nodes = np.repeat([request.node for request in requests], list(map(len, found)))
        return np.column_stack([nodes, np.concatenate(found)])

    def _hinted(self, hints: csr_array, node: int, bounds: np.ndarray) -> np.ndarray:
        """Return the variables whose curves or products are most correlated with a node."""
        own = slice(hints.indptr[node], hints.indptr[node + 1])
        ranks = np.argsort(-hints.data[own], kind="stable")[: self.max_neighbors]
        others, correlations = hints.indices[own][ranks], hints.data[own][ranks]
        return others[1 - correlations**2 <= bounds[others]]

    def _entry_statistics(self, data: Dataset, width: int) -> np.ndarray:
        """Return the likelihood-ratio statistic that each variable needs, for a node's width."""
        if isinstance(self.lam, str):
            by_chance = chdtri(1, min(_CHANCE_PROPOSALS / data.n_nodes, 1))
            entries = {"auto": by_chance, "ebic": np.log(data.size)}
            if self.lam not in entries:
                raise ValueError(f"lam must be a number, 'auto' or 'ebic'; got {self.lam!r}.")
            entry = entries[self.lam]
        else:
            check_scalar(self.lam, "lam", Real, min_val=0)
            entry = -data.size * np.log1p(-(self.lam**2)) if self.lam < 1 else np.inf
        df = np.arange(1, data.widths.max() + 1) * width
        # Past 1000 the tail probability underflows.
        statistics = chdtri(df, chdtrc(1, min(entry, 1000))) + max(entry - 1000, 0)
        return statistics[data.widths - 1]
