"""The pairs whose marks are open, and what each may be."""

import numpy as np
from scipy.sparse import csr_array

from skdag._confounding.associations import measure
from skdag._confounding.diagram import CHILD, NONE, PARENT, SIBLING, Diagram, Slots
from skdag._graph.constraints import Constraints
from skdag._graph.parents import SIZE, Lists
from skdag._graph.sparse import from_arrows, lookup, parent_lists, to_arrows, topological_order
from skdag._score.prior import bic_prior
from skdag._score.scoring import Fits, Weighting, score_sets
from skdag._score.space import Space, arrows_of, degrees_of
from skdag.data import Dataset
from skdag.data._doubts import Doubts

# What a reliability of 0.8 leaves of a path of two strong effects. The first-order formula gives
# more only where columns are nearly collinear, which itself shows that their errors are small.
_MAX_LEAK = 0.15


def open_slots(
    data: Dataset,
    constraints: Constraints,
    space: Space,
    fits: Fits,
    pairs: csr_array,
    dag: csr_array,
    error_share: float,
) -> Slots:
    """Open the marks of some pairs of nodes, and of the proposed arrows from nearby instruments.

    A root has no cause, so no hidden one either. ``dag`` tells through which nodes paths may leak.
    """
    n_nodes, size = data.n_nodes, data.n_variables
    required = from_arrows(arrows_of(space.empty)[:, ::-1], size)  # [node, parent]
    choices = from_arrows(to_arrows(space.choices), size)
    joined = from_arrows(to_arrows(pairs), size) + required.multiply(np.arange(size) < n_nodes)
    joined = joined + joined.T
    strays = (joined @ required).multiply(choices).multiply(np.arange(size) >= n_nodes)
    ends = to_arrows(joined + required + strays)
    nodes, others = ends.T
    is_node = others < n_nodes

    is_parent, is_child = lookup(required, nodes, others), lookup(required, others, nodes)
    is_open = ~(is_parent | is_child)
    has_no_cause = np.pad(constraints.is_root, (0, size - n_nodes), constant_values=True)
    allowed = (
        is_open << NONE
        | (is_parent | lookup(choices, nodes, others)) << PARENT
        | (is_open & ~has_no_cause[ends].any(axis=1)) << SIBLING
        | (is_child | lookup(choices, others, nodes)) << CHILD
    )
    mirrors = np.where(is_node, np.searchsorted(ends @ [size, 1], ends @ [1, size]), -1)
    scales = np.ones(len(ends))
    doubtful = (allowed >> SIBLING & 1 > 0) & fits.reads_rows[nodes]
    scales[doubtful] = _confirmed_shares(data, space, fits, ends[doubtful])
    scales[is_node] = np.minimum(scales, scales[mirrors])[is_node]
    places = np.pad(np.argsort(topological_order(dag)), (0, size - n_nodes))
    later = np.flatnonzero((allowed >> SIBLING & 1 > 0) & (places[nodes] > places[others]))
    leaks = np.zeros(len(ends))
    leaks[later] = (error_share * _leaks(data, dag, ends[later])).clip(-_MAX_LEAK, _MAX_LEAK)
    leaks[mirrors[later]] = leaks[later]
    neighbors = Lists(np.searchsorted(nodes, np.arange(n_nodes + 1)), others.copy())
    costs = np.zeros(len(ends))
    costs[is_node] = _pair_costs(data.doubts, ends[is_node])
    return Slots(neighbors, mirrors, allowed, scales, leaks, costs, space.n_required())


def _pair_costs(doubts: Doubts, ends: np.ndarray) -> np.ndarray:
    """Return what a pair costs as an edge, and as two arrows out of a cause as fine as its ends."""
    costs = doubts.node_costs[ends].sum(axis=1) if len(doubts.node_costs) else np.zeros(len(ends))
    if doubts.is_general:
        gaps = np.ptp(doubts.fineness[ends], axis=1)
        costs += doubts.direction_costs[len(doubts.direction_costs) // 2 - gaps]
    return costs


def _confirmed_shares(data: Dataset, space: Space, fits: Fits, ends: np.ndarray) -> np.ndarray:
    """Return a node's own gain from one parent, over that of its Gaussian stand-in; at most 1.

    Two binary columns that agree in 95% of the rows gain 0.49 a row, and 0.83 as Gaussians. Taken
    at their word, the stand-ins would make every such arrow a pair.
    """
    if not len(ends):
        return np.zeros(0)
    full = Weighting(fits, bic_prior(data, space)).scorer(data, space)
    scorer = full._replace(model=full.model._replace(n_required=0 * space.n_required()))
    nodes, sets = ends[:, 0].copy(), np.zeros((len(ends), 2), dtype=np.int64)
    alone = score_sets(scorer, nodes, sets)[0]
    sets[:, 0], sets[:, SIZE] = ends[:, 1], 1
    penalties = data.widths[ends].prod(axis=1) * full.model.prior.coefficient_cost
    own = score_sets(scorer, nodes, sets)[0] - alone + penalties
    gaussian = data.size * measure(data, ends.tolist(), [()] * len(ends)).gains
    # Both count the penalty once more, so that a pair with nothing to gain keeps a share of one.
    return ((own + penalties) / (gaussian + penalties)).clip(0, 1)


def _leaks(data: Dataset, dag: csr_array, ends: np.ndarray) -> np.ndarray:
    """Return the leak between each node and an earlier one, through the node's other parents."""
    causes, pairs = causes_in(data, dag), ends.tolist()
    found = measure(data, pairs, [[v for v in causes[node] if v != other] for node, other in pairs])
    return np.copysign(found.leaks, found.correlations)


def slot_ends(slots: Slots) -> np.ndarray:
    """Return one (neighbour, node) for each slot."""
    starts, items = slots.neighbors
    return np.column_stack([items, np.repeat(np.arange(len(starts) - 1), np.diff(starts))])


def diagram_of(dag: csr_array, slots: Slots, empty: np.ndarray) -> Diagram:
    """Return the diagram that holds a graph's arrows, as far as they have slots."""
    ends, is_node = slot_ends(slots), slots.mirrors >= 0
    is_open, may_be_parent = slots.allowed >> NONE & 1 > 0, slots.allowed >> PARENT & 1 > 0
    is_held = np.zeros(len(ends), dtype=bool)
    is_held[is_node] = lookup(dag, *ends[is_node].T)
    is_parent = may_be_parent & (is_held | ~is_open)
    marks = np.where(is_parent, PARENT, NONE)
    marks[slots.mirrors[is_parent & is_node]] = CHILD
    graph = empty.copy()
    for parent, node in ends[is_parent & is_open].tolist():
        graph[node, graph[node, SIZE]] = parent
        graph[node, SIZE] += 1
    return Diagram(marks, graph, degrees_of(graph))


def causes_in(data: Dataset, dag: csr_array) -> list[list[int]]:
    """Return each node's instruments and parents."""
    return [[*own, *rest] for own, rest in zip(data.instruments, parent_lists(dag), strict=True)]
