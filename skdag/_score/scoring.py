"""Set up the kernels' two scores for a table."""

from copy import deepcopy
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from skdag._families import GAUSSIAN, family_of, gaussian_family
from skdag._families.cells import N_VARIANTS, CellWork, Rows
from skdag._families.intervened import list_set_rows
from skdag._families.logit import LogitWork
from skdag._families.newton import Newton
from skdag._families.summary import EFFECTS, Fitter
from skdag._linear.lambdas import GramWork
from skdag._score.evidence import Prior, Responsibilities
from skdag._score.forms import Forms, add_forms
from skdag._score.full import FullScore, Model, compute_score, score_families
from skdag._score.limits import (
    has_room_for_index,
    has_stand_in,
    has_tables,
    max_coefficients,
    max_columns,
)
from skdag._score.loadings import Loadings, weigh_loadings
from skdag._score.quick import QuickScore
from skdag._score.space import Space
from skdag._score.tails import Tails
from skdag.data import Dataset

_MAX_CACHED_PARENTS = 9
_FEW_NODES, _MANY_COLUMNS = 40, 4


class EdgeCosts(NamedTuple):
    """The prior log odds against an optional parent."""

    edge: float  # a node
    stray: float  # another gene's instrument


class Cache:
    """The table of ``_numba.cache``. Threads share it; another process starts its own.

    It starts small, because clearing memory that is never used took a tenth of a quick fit.
    """

    def __init__(self, n_rows: int, width: int, max_rows: int) -> None:
        self._arguments = n_rows, width, max_rows
        self._table = np.zeros((1 << int(min(n_rows, max_rows)).bit_length(), width + 1), np.uint64)

    def table(self) -> np.ndarray:
        """Return the table, made larger if a quarter of it is in use."""
        table, max_rows = self._table, self._arguments[-1]
        if len(table) <= max_rows / 2:
            slots = np.bitwise_xor.reduce(table[:64], axis=1) % np.uint64(len(table))
            if np.count_nonzero(slots == np.arange(len(slots))) > 16:
                table = self._table = np.tile(table, (4, 1))  # one copy of a row is in its slot
        return table

    def __reduce__(self) -> tuple[type, tuple[int, int, int]]:
        return Cache, self._arguments


_QUICK_CACHES: WeakKeyDictionary[Dataset, Cache] = WeakKeyDictionary()


def _gram_work(data: Dataset, space: Space) -> GramWork:
    required = space.required
    n_required = np.bincount(required[:, 1], data.widths[required[:, 0]], minlength=1).max()
    n_others = (space.choices @ data.widths[: space.choices.shape[1]]).max() + space.empty.shape[1]
    n_columns = max(int(n_required), max_columns(data.wide))
    return GramWork.allocate(data.wide, n_columns, n_others)


def parameter_costs(data: Dataset, n_coefficients: np.ndarray) -> np.ndarray:
    """Return the penalty of an edge that has so many coefficients in each stratum.

    All but its first cost less than BIC asks, as they do under the full score.
    """
    n_later = n_coefficients * len(data.strata) - 1
    return np.log(data.size) / 2 + n_later * (np.log(data.size) / 4 + 0.5)


def quick_score(data: Dataset, space: Space, costs: EdgeCosts, screens: bool = False) -> QuickScore:
    """Return BIC on the Gram matrix, with a further cost for each optional parent.

    If it only ``screens`` for the full score, it lets the hinted arrows pass.
    """
    hints = data.hints if screens and not data.doubts.is_general else None
    sizes = np.arange(data.widths.max() ** 2 + 1)
    work = _gram_work(data, space)
    if data not in _QUICK_CACHES:
        # Among many narrow variables, a regression is seldom repeated, and as quick as a look-up.
        pays = data.n_nodes <= _FEW_NODES or len(data.gram) >= _MANY_COLUMNS * data.n_nodes
        _QUICK_CACHES[data] = Cache(512 * data.n_nodes, 1, 2**17 * pays)
    return QuickScore(
        work,
        max_columns=max_columns(data),
        edge_costs=np.where(np.arange(data.n_variables) < data.n_nodes, costs.edge, costs.stray),
        parameter_costs=parameter_costs(data, sizes),
        tails=Tails.of(data),
        doubts=deepcopy(data.doubts),
        is_hinted=np.zeros((0, 0), dtype=bool) if hints is None else hints.astype(bool).toarray(),
        cache=_QUICK_CACHES[data].table(),
        missed=np.zeros((2, len(work.lambdas)), dtype=np.int64),
        found=np.zeros(len(work.lambdas)),
    )


class Fits:
    """What all chains on a table share: facts about its variables, and the caches."""

    def __init__(
        self,
        data: Dataset,
        *,
        use_logit: bool = True,
        regress_by_cell: bool = True,
        use_amounts: bool = True,
        caches: bool = True,
        form_shares: np.ndarray | None = None,
    ) -> None:
        trusts_form = not data.doubts.is_general
        self.form_shares = form_shares  # None for straight lines and normal noise
        # A few heavy or dependent rows would pass for a cell with a variance of its own.
        is_even = data.sample.weights is None and data.sample.is_independent
        self.regress_by_cell = regress_by_cell and is_even and trusts_form
        self.n_coefficients = use_logit * max_coefficients(data.n_rows)
        stands_in = has_stand_in(data, self.n_coefficients) | (not data.sample.is_independent)
        if not trusts_form:
            stands_in |= data.n_levels > 0
        self.families = [
            GAUSSIAN if stands_in[node] else family_of(data, node) for node in range(data.n_nodes)
        ]
        # The likelihoods of counts have no tables to fall back on, and know no interventions.
        use_amounts &= has_room_for_index(data, self.n_coefficients)
        for node, family in data.families.items():
            if not (data.n_levels[node] or stands_in[node]):
                plain = gaussian_family(data, node)
                # A survival node is a sink, so its form decides no direction.
                is_trusted = use_amounts and (trusts_form or family.name == "survival")
                if not (is_trusted and plain is GAUSSIAN and family.is_searched(data)):
                    self.families[node] = plain
        self.reads_rows = np.array([family.reads_rows for family in self.families])
        self.set_rows = list_set_rows(data)
        self.baselines = np.array([own.baseline(data, v) for v, own in enumerate(self.families)])
        responses = [own.response(data, v) for v, own in enumerate(self.families)]
        self.responses = np.vstack(responses)
        self.response_rows = np.cumsum([0, *map(len, responses)])
        self.shares = np.zeros((len(data.codes), int(data.n_levels.max(initial=2))))
        for row, shares in enumerate(data.level_shares.values()):
            self.shares[row, : len(shares)] = shares
        self.excess_kurtosis = _excess_kurtosis(data)
        self.score_cache = Cache(
            256 * data.n_nodes * caches, 1, max(512 * data.n_nodes, 2**18) * caches
        )
        n_costly = self.reads_rows.sum() if form_shares is None else data.n_nodes
        n_fits = 128 * max(len(data.codes), n_costly) + 64 * self.regress_by_cell * data.n_nodes
        self.fit_cache = Cache(
            n_fits, EFFECTS + 2 * _MAX_CACHED_PARENTS, max(n_fits, 2**18) * caches
        )


class Weighting(NamedTuple):
    """All that defines the full score of a table."""

    fits: Fits
    prior: Prior

    def scorer(self, data: Dataset, space: Space, work: GramWork | None = None) -> FullScore:
        """Return the score as the kernels take it, sharing a quick score's ``work`` if given."""
        # Copies, because arrays that reach a worker process may be read-only.
        fits, prior = self.fits, deepcopy(self.prior)
        max_levels, room = fits.shares.shape[1], space.empty.shape[1]
        fitter = Fitter(
            Rows.of(data),
            np.array(fits.shares),
            np.array(fits.excess_kurtosis),
            np.array(fits.baselines),
            np.array(fits.responses),
            np.array(fits.response_rows),
            np.array(fits.reads_rows),
            deepcopy(fits.set_rows),
            fits.regress_by_cell,
            has_tables(data),
            LogitWork.allocate(
                Newton.allocate(fits.n_coefficients),
                fits.n_coefficients,
                max_levels,
                data.row_weights,
            ),
            CellWork.allocate(data.n_rows, max_levels),
        )
        work, no_parents = work or _gram_work(data, space), np.zeros(1, dtype=np.int64)
        summary = np.zeros(EFFECTS + 2 * max(room, _MAX_CACHED_PARENTS))
        summarizers = {
            family: type(family).summarizer(work, fitter, 0, no_parents, summary)
            for family in set(fits.families)
        }
        forms = Forms.allocate(data, fits.form_shares)
        examples = work, fitter, forms, 0, 0, no_parents, summary
        loadings = deepcopy(data.loadings) or Loadings.none()
        model = Model(
            work,
            fitter,
            np.array([summarizers[family] for family in fits.families]),
            forms,
            0 if fits.form_shares is None else add_forms(*examples),
            loadings,
            weigh_loadings(work, loadings, 0, no_parents) if data.loadings else 0,
            prior,
            tails=Tails.of(data),
            doubts=deepcopy(data.doubts),
            n_required=space.n_required(),
            fit_cache=fits.fit_cache.table(),
            summary=summary,
            responsibilities=Responsibilities(
                np.zeros((room, len(prior.radii))), np.zeros((1, N_VARIANTS + 1))
            ),
        )
        prior_key = hash(b"".join(np.asarray(part).tobytes() for part in prior))
        compute = compute_score(model, 0, no_parents)
        return FullScore(model, compute, prior_key, fits.score_cache.table())


def find_responsibilities(
    data: Dataset, space: Space, weighting: Weighting, graph: np.ndarray
) -> Responsibilities:
    """Return the responsibilities of a graph's nodes."""
    scorer = weighting.scorer(data, space)
    return score_sets(scorer, np.arange(data.n_nodes), graph)[1]


def _excess_kurtosis(data: Dataset) -> np.ndarray:
    """Return each node's excess kurtosis, if positive, where cell models need it."""
    if len(data.codes) == 0:
        return np.zeros(data.n_nodes)
    squares = data.design[data.starts[: data.n_nodes]] ** 2
    return np.maximum(np.einsum("ij,ij->i", squares, squares) / data.n_rows - 3, 0)


def score_sets(
    scorer: FullScore, nodes: np.ndarray, sets: np.ndarray
) -> tuple[np.ndarray, Responsibilities]:
    """Return the score of each node with its parent set, and their summed responsibilities."""
    scores = np.empty(len(nodes))
    totals = Responsibilities(
        np.zeros((1, len(scorer.model.prior.radii))), np.zeros((2, N_VARIANTS + 1))
    )
    score_families(scorer, nodes, sets, scores, totals)
    return scores, totals
