"""Set up the kernels' two scores for a table."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from skdag._families.cells import N_VARIANTS, CellWork, Rows
from skdag._families.logit import LogitWork
from skdag._families.multinomial import fit_multinomial
from skdag._families.summary import EFFECTS, RIDGE, Fitter
from skdag._linear.lambdas import GramWork
from skdag._score.evidence import Prior, Votes
from skdag._score.full import Compute, FullScore, Model, compute_score, score_families
from skdag._score.limits import has_stand_in, has_tables, max_coefficients, max_columns
from skdag._score.quick import QuickScore
from skdag._score.space import Space, arrows_of
from skdag.data import Dataset

_MAX_CACHED_PARENTS = 9


Scorer = tuple[Compute, FullScore]


class EdgeCosts(NamedTuple):
    """The prior log odds against an optional parent."""

    edge: float  # a node
    stray: float  # another gene's instrument


class Cache:
    """The table of ``_numba.cache``. Threads share it; another process starts its own."""

    def __init__(self, n_rows: int, width: int) -> None:
        self.table = np.zeros((1 << int(n_rows).bit_length(), width + 1), dtype=np.uint64)

    def __reduce__(self) -> tuple[type, tuple[int, int]]:
        return Cache, (len(self.table) - 1, self.table.shape[1] - 1)


def _gram_work(data: Dataset, space: Space) -> GramWork:
    required = arrows_of(space.empty)
    n_required = np.bincount(required[:, 1], data.widths[required[:, 0]], minlength=1).max()
    n_others = (space.choices @ data.widths[: space.choices.shape[1]]).max() + space.empty.shape[1]
    n_columns = max(int(n_required), max_columns(data))
    return GramWork.allocate(data, n_columns, n_others)


def parameter_costs(data: Dataset, n_coefficients: np.ndarray) -> np.ndarray:
    """Return the penalty of an edge that has so many coefficients in each stratum.

    All but its first cost less than BIC asks, as they do under the full score.
    """
    n_later = n_coefficients * len(data.strata) - 1
    return np.log(data.size) / 2 + n_later * (np.log(data.size) / 4 + 0.5)


def quick_score(data: Dataset, space: Space, costs: EdgeCosts) -> QuickScore:
    """Return BIC on the Gram matrix, with a further cost for each optional parent."""
    sizes = np.arange(data.widths.max() ** 2 + 1)
    return QuickScore(
        _gram_work(data, space),
        max_columns=max_columns(data),
        edge_costs=np.where(np.arange(data.n_variables) < data.n_nodes, costs.edge, costs.stray),
        parameter_costs=parameter_costs(data, sizes),
    )


class Fits:
    """What all chains on a table share: facts about its variables, and the caches."""

    def __init__(
        self, data: Dataset, *, use_logit: bool = True, regress_by_cell: bool = True
    ) -> None:
        # A few heavy or dependent rows would pass for a cell with a variance of its own.
        is_even = data.sample.weights is None and data.sample.is_independent
        self.regress_by_cell = regress_by_cell and is_even
        self.n_coefficients = use_logit * max_coefficients(data.n_rows)
        self.has_stand_in = has_stand_in(data, self.n_coefficients)
        self.shares = np.zeros((len(data.codes), int(data.n_levels.max(initial=2))))
        self.baselines = np.zeros(len(data.codes))
        for row, (variable, shares) in enumerate(data.level_shares.items()):
            self.shares[row, : len(shares)] = shares
            if not self.has_stand_in[variable]:
                self.baselines[row] = _baseline(data, variable)
        self.excess_kurtosis = _excess_kurtosis(data)
        self.score_cache = Cache(min(1024 * data.n_nodes, 2**23), 1)
        n_fits = min(4096 * len(data.codes), 2**20)
        self.fit_cache = Cache(n_fits, EFFECTS + 2 * _MAX_CACHED_PARENTS)


class Weighting(NamedTuple):
    """All that defines the full score of a table."""

    fits: Fits
    prior: Prior

    def scorer(self, data: Dataset, space: Space, work: GramWork | None = None) -> Scorer:
        """Return the score as the kernels take it, sharing a quick score's ``work`` if given."""
        # Copies, because arrays that reach a worker process may be read-only.
        fits, prior = self.fits, deepcopy(self.prior)
        max_levels, room = fits.shares.shape[1], space.empty.shape[1]
        fitter = Fitter(
            Rows.of(data),
            np.array(fits.shares),
            np.array(fits.excess_kurtosis),
            np.array(fits.baselines),
            np.array(fits.has_stand_in),
            fits.regress_by_cell,
            has_tables(data),
            LogitWork.allocate(
                fits.n_coefficients, max_levels, fits.n_coefficients, data.row_weights
            ),
            CellWork.allocate(data.n_rows, max_levels),
        )
        model = Model(
            work or _gram_work(data, space),
            fitter,
            prior,
            n_required=space.n_required(),
            fit_cache=fits.fit_cache.table,
            summary=np.zeros(EFFECTS + 2 * max(room, _MAX_CACHED_PARENTS)),
            votes=Votes(np.zeros((room, len(prior.radii))), np.zeros((1, N_VARIANTS + 1))),
        )
        prior_key = hash(b"".join(np.asarray(part).tobytes() for part in prior))
        compute = compute_score(model, 0, np.zeros(1, dtype=np.int64))
        return compute, FullScore(model, prior_key, fits.score_cache.table)


def poll(data: Dataset, space: Space, weighting: Weighting, graph: np.ndarray) -> Votes:
    """Return the votes of a graph's nodes."""
    scorer = weighting.scorer(data, space)
    return score_sets(scorer, np.arange(data.n_nodes), graph)[1]


def _excess_kurtosis(data: Dataset) -> np.ndarray:
    """Return each node's excess kurtosis, if positive, where cell models need it."""
    if len(data.codes) == 0:
        return np.zeros(data.n_nodes)
    squares = data.design[data.starts[: data.n_nodes]] ** 2
    return np.maximum(np.einsum("ij,ij->i", squares, squares) / data.n_rows - 3, 0)


def _baseline(data: Dataset, variable: int) -> float:
    """Return the penalised log-likelihood of a categorical variable's logit with no parents."""
    if not len(data.adjusters):
        return -data.size * float(entr(data.level_shares[variable]).sum())
    fit = fit_multinomial(data, variable, (), RIDGE)
    return fit.log_likelihood - fit.penalty


def score_sets(scorer: Scorer, nodes: np.ndarray, sets: np.ndarray) -> tuple[np.ndarray, Votes]:
    """Return the score of each node with its parent set, and their summed votes."""
    scores = np.empty(len(nodes))
    totals = Votes(np.zeros((1, len(scorer[1].model.prior.radii))), np.zeros((2, N_VARIANTS + 1)))
    score_families(*scorer, nodes, sets, scores, totals)
    return scores, totals
