"""Pairs of nodes that too few rows observe together for the data to speak of their edge.

The search may not join such a pair, since only filled cells could vouch for it. If ``a`` and ``b``
are joined all the same, other edges stand in: a path ``c - a - b`` shows as the edge ``c - b``.
Both explain the observed cells equally well, so they share the probability as their priors do.
"""

from dataclasses import replace
from itertools import permutations

import numpy as np
from scipy.sparse import csr_array

from skdag._graph.sparse import from_arrows, lookup, parent_lists, to_arrows
from skdag._input.names import abridged, listing, warn
from skdag._linear.wilks import log_wilks
from skdag._missing.overlap import rarely_together
from skdag._table import EncodedTable
from skdag.data import Dataset
from skdag.search import Structure

# In fewer than 20 rows a correlation of 0.4 is not even significant at 0.05. Where the whole table
# is short, its ordinary probabilities show that.
_ENOUGH_ROWS, _ENOUGH_SHARE = 20, 0.1
_OPEN_PATHS = 2 / 3  # the share of paths of two edges that are no collider, under a random order


def enough_rows(n_rows: int) -> float:
    """Return how many of a table's rows must observe a pair for it to count as seen."""
    return min(_ENOUGH_ROWS, _ENOUGH_SHARE * n_rows)


class UnseenPairs:
    """The unseen pairs of a table.

    Attributes
    ----------
    pairs : ndarray of shape (n_pairs, 2)
        Each pair once, unless the user's knowledge rules out both of its arrows.
    constraints : Constraints
        The table's, with these edges forbidden.
    """

    def __init__(self, table: EncodedTable) -> None:
        self._table, self._n_nodes, known = table, len(table.instruments), table.constraints
        pairs, _ = rarely_together(
            table.missing[:, : self._n_nodes], enough_rows(len(table.values))
        )
        self.pairs = pairs[known.allows(*pairs.T) | known.allows(*pairs.T[::-1])]
        pairs = self.pairs[~(known.requires(*self.pairs.T) | known.requires(*self.pairs.T[::-1]))]
        arrows = np.vstack([pairs, pairs[:, ::-1]])
        self._open = from_arrows(arrows[known.allows(*arrows.T)], self._n_nodes, 1.0)
        self.constraints = replace(known, forbidden=np.vstack([known.forbidden, arrows]))

    def leave_open(self, structure: Structure, data: Dataset) -> Structure:
        """Give the pairs their probability, and take it from the edges that may stand in.

        A pair stays at or below one half, so that no graph holds an edge that no row shows.
        """
        if not self._open.nnz:
            return structure
        n_nodes, n_directions = self._n_nodes, self._open + self._open.T
        unseen, arrows = n_directions > 0, to_arrows(structure.dag)
        arrows = arrows[~self.constraints.requires(*arrows.T)]
        joined = structure.posteriors + structure.posteriors.T

        # A path with one edge in the graph has as many edges as its stand-in: even odds.
        c, a, b = _detours(structure.dag, unseen, data).T
        rivals = from_arrows(np.column_stack([[*c, *b], [*b, *c]]), n_nodes, 1.0)
        odds, found = lookup(rivals, *arrows.T), lookup(joined, *arrows.T)
        n_edges = structure.posteriors.sum() - (found * odds / (1 + odds)).sum()
        # The chance of any one edge, by the rule of succession among the pairs that were seen.
        chance = (n_edges + 1) / (n_nodes * (n_nodes - 1) / 2 - unseen.nnz / 2 + 2)
        # A path through a node that neither end was seen with has one edge more.
        n_hidden = unseen[arrows[:, 0]].multiply(unseen[arrows[:, 1]]).sum(axis=1)
        odds += _OPEN_PATHS * chance * n_hidden
        lost = from_arrows(arrows, n_nodes, odds / (1 + odds))
        lost += lost.T

        shares = lookup(joined.multiply(lost), c, b) / lookup(rivals, c, b)
        gained = from_arrows(np.column_stack([a, b]), n_nodes, shares)
        either = (chance * unseen + gained + gained.T).minimum(0.5)
        opened = either.multiply(self._open).multiply(n_directions.power(-1))
        kept = structure.posteriors - structure.posteriors.multiply(lost)
        return replace(structure, posteriors=csr_array(kept + opened))

    def report(self) -> None:
        """Name the pairs, in blocks of columns that miss the same partners."""
        if not len(self.pairs):
            return
        graph = from_arrows(self.pairs, self._n_nodes)
        graph = graph + graph.T
        blocks: dict[bytes, tuple[list[int], np.ndarray]] = {}
        for node in np.unique(self.pairs).tolist():
            partners = np.sort(graph.indices[graph.indptr[node] : graph.indptr[node + 1]])
            blocks.setdefault(partners.tobytes(), ([], partners))[0].append(node)
        names, phrases = self._table.names, []
        is_named = np.zeros(self._n_nodes, dtype=bool)
        for nodes, partners in sorted(blocks.values(), key=lambda block: -len(block[1])):
            is_named[nodes] = True
            if len(rest := partners[~is_named[partners]]):
                sides = (listing([names[node] for node in side], 20) for side in (nodes, rest))
                phrases.append(" with ".join(sides))
        warn(
            "These columns are observed together in no rows, or in too few to tell whether they "
            f"are joined: {abridged(phrases, '; ', 10)}. Their edges are unknown, not absent: "
            "edge_posteriors_ leaves them open, and edges that may stand in for one have a "
            "lower probability. Add rows that hold both, or state what you know "
            "in `knowledge`."
        )


def _detours(dag: csr_array, unseen: csr_array, data: Dataset) -> np.ndarray:
    """Return each path ``c - a - b`` across an unseen pair that could explain an edge ``c - b``.

    It can if ``c`` is closer to ``a`` than to ``b``, since association fades along a path.
    """
    paths = []
    for c, neighbours in enumerate(parent_lists(dag + dag.T)):
        distances = {node: log_wilks(data, c, node, ()) for node in neighbours}
        paths += [(c, a, b) for a, b in permutations(neighbours, 2) if distances[a] < distances[b]]
    found = np.array(paths, dtype=np.int64).reshape(-1, 3)
    return found[lookup(unseen, found[:, 1], found[:, 2])]
