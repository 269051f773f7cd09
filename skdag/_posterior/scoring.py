"""Set up the kernels' two scores for a table."""

from dataclasses import dataclass

import numpy as np

from skdag._kernels.cells import N_VARIANTS, CellWork, Rows
from skdag._kernels.evidence import Prior, Votes
from skdag._kernels.full_score import FullScore, Model, compute_score, score_families
from skdag._kernels.logit import LogitWork
from skdag._kernels.quick_score import QuickScore
from skdag._kernels.summary import EFFECTS, Fitter
from skdag._kernels.wilks import GramWork
from skdag._posterior.space import Space, arrows_of
from skdag.data import Dataset

_MAX_COLUMNS = 300  # of one node's parents
_MAX_COEFFICIENTS = 300  # of one logit
# Rows times squared coefficients of a logit, past which a node is scored as Gaussian indicators.
_MAX_LOGIT_COST = 1e8
_MAX_CACHED_PARENTS = 9
DFC = 0.5


class Cache:
    """The table of ``_kernels.cache``. Threads share it; another process starts its own."""

    def __init__(self, n_rows: int, width: int) -> None:
        self.table = np.zeros((1 << int(n_rows).bit_length(), width + 1), dtype=np.uint64)

    def __reduce__(self) -> tuple[type, tuple[int, int]]:
        return Cache, (len(self.table) - 1, self.table.shape[1] - 1)


def _gram_work(data: Dataset, space: Space, max_columns: int) -> GramWork:
    required = arrows_of(space.empty)
    n_required = np.bincount(required[:, 1], data.widths[required[:, 0]], minlength=1).max()
    n_others = (space.choices @ data.widths).max() + space.empty.shape[1]
    return GramWork.allocate(data.gram, data.starts, max(int(n_required), max_columns), n_others)


def quick_score(data: Dataset, space: Space, edge_cost: float, stray_cost: float) -> QuickScore:
    """Return BIC on the Gram matrix, with a further cost for each optional parent."""
    max_columns = min(_MAX_COLUMNS, data.n_rows // 2, len(data.gram))
    sizes = np.arange(data.widths.max() ** 2 + 1)
    return QuickScore(
        _gram_work(data, space, max_columns),
        half_rows=data.n_rows / 2,
        max_columns=max_columns,
        edge_costs=np.where(np.arange(data.n_variables) < data.n_nodes, edge_cost, stray_cost),
        parameter_costs=np.log(data.n_rows) / 2 * (1 + (sizes - 1) * DFC) + (sizes - 1) * (1 - DFC),
    )


@dataclass(frozen=True)
class Fits:
    """How each node is fitted, and the caches that all chains share."""

    uses_logit: np.ndarray
    tables_only: bool
    score_cache: Cache
    fit_cache: Cache

    @classmethod
    def plan(cls, data: Dataset, graph: np.ndarray, tables_only: bool = False) -> "Fits":
        """Choose the logit for each categorical node that can afford it, judging by a graph."""
        arrows, widths = arrows_of(graph), data.widths[: data.n_nodes]
        n_columns = np.bincount(arrows[:, 1], data.widths[arrows[:, 0]], minlength=data.n_nodes)
        sizes = (n_columns + 1 + data.widths.max()) * widths
        affordable = (data.n_rows * sizes**2 <= _MAX_LOGIT_COST) & (sizes <= _MAX_COEFFICIENTS / 2)
        return cls(
            (data.n_levels[: data.n_nodes] > 0) & affordable,
            tables_only,
            Cache(min(1024 * data.n_nodes, 2**23), 1),
            Cache(min(1024 * len(data.codes), 2**20), EFFECTS + 2 * _MAX_CACHED_PARENTS),
        )

    def full_score(self, data: Dataset, space: Space, work: GramWork, prior: Prior) -> FullScore:
        """Return the score under a prior, with scratch space of its own."""
        max_levels, room = max(int(data.n_levels.max()), 2), space.empty.shape[1]
        shares = np.zeros((len(data.codes), max_levels))
        for row, codes in enumerate(data.codes):
            shares[row] = np.bincount(codes, minlength=max_levels) / data.n_rows
        fitter = Fitter(
            Rows(data.design, data.codes, data.code_rows, data.n_levels),
            shares,
            np.array(self.uses_logit),
            self.tables_only,
            LogitWork.allocate(_MAX_COEFFICIENTS, max_levels, _MAX_COEFFICIENTS),
            CellWork.allocate(data.n_rows, max_levels),
        )
        model = Model(
            work,
            fitter,
            prior,
            n_required=space.n_required(),
            fit_cache=self.fit_cache.table,
            summary=np.zeros(EFFECTS + 2 * max(room, _MAX_CACHED_PARENTS)),
            votes=Votes(np.zeros((room, len(prior.radii))), np.zeros(N_VARIANTS + 1)),
        )
        prior_key = hash(b"".join(np.asarray(part).tobytes() for part in prior))
        pointer = compute_score(model, 0, np.zeros(1, dtype=np.int64))
        return FullScore(pointer, model, prior_key, self.score_cache.table)


def score_sets(score: FullScore, nodes: np.ndarray, sets: np.ndarray) -> tuple[np.ndarray, Votes]:
    """Return the score of each node with its parent set, and their summed votes."""
    scores = np.empty(len(nodes))
    totals = Votes(np.zeros((1, len(score.model.prior.radii))), np.zeros(2 * (N_VARIANTS + 1)))
    score_families(score, nodes, sets, scores, totals)
    return scores, totals
