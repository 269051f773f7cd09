"""Pairs of nodes that too few rows observe together for the data to speak of their edge."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from skdag._graph.sparse import from_arrows
from skdag._input.names import abridged, listing, warn
from skdag._parallel import batches
from skdag._table import EncodedTable
from skdag.search import Structure

# In fewer than 20 rows a correlation of 0.4 is not even significant at 0.05. Where the whole table
# is hardly longer, its ordinary probabilities show that.
_ENOUGH_ROWS, _ENOUGH_SHARE = 20, 0.1
_BATCH_SIZE = 1024


class UnseenPairs:
    """The unseen pairs of a table, whose edges keep their prior probability.

    Attributes
    ----------
    pairs : ndarray of shape (n_pairs, 2)
        Each pair once, unless the user's knowledge rules out both of its arrows.
    constraints : Constraints
        The table's, with these edges forbidden. Filled cells are all that would speak for one.
    """

    def __init__(self, table: EncodedTable) -> None:
        self._table, self._n_nodes, known = table, len(table.instruments), table.constraints
        pairs = _rarely_together(table.missing[:, : self._n_nodes])
        self.pairs = pairs[known.allows(*pairs.T) | known.allows(*pairs.T[::-1])]
        pairs = self.pairs[~(known.requires(*self.pairs.T) | known.requires(*self.pairs.T[::-1]))]
        arrows = np.vstack([pairs, pairs[:, ::-1]])
        self._open = from_arrows(arrows[known.allows(*arrows.T)], self._n_nodes, 1.0)
        self.constraints = replace(known, forbidden=np.vstack([known.forbidden, arrows]))

    def leave_open(self, structure: Structure) -> Structure:
        """Give each pair the chance of an edge among the other pairs, by the rule of succession.

        The chance stays at or below one half, so that the graph holds no edge that no row shows.
        """
        if not self._open.nnz:
            return structure
        n_directions = self._open + self._open.T
        n_seen = self._n_nodes * (self._n_nodes - 1) // 2 - n_directions.nnz // 2
        chance = min((structure.posteriors.sum() + 1) / (n_seen + 2), 0.5)
        prior = chance * self._open.multiply(n_directions.power(-1))
        return replace(structure, posteriors=csr_array(structure.posteriors + prior))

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
            "edge_posteriors_ gives them a prior probability, and an edge between their "
            "neighbours may stand in for one. Add rows that hold both, or state what you know "
            "in `knowledge`."
        )


def _rarely_together(missing: np.ndarray) -> np.ndarray:
    """Return the pairs of columns that too few rows observe both of."""
    enough = min(_ENOUGH_ROWS, _ENOUGH_SHARE * len(missing))
    n_missing = np.count_nonzero(missing, axis=0)
    # Most tables end here: no two columns have enough holes between them.
    columns = np.flatnonzero(len(missing) - n_missing - n_missing.max() < enough)
    observed = (~missing[:, columns]).astype(np.float32)
    found = [np.empty((0, 2), dtype=np.int64)]
    for batch in batches(np.arange(len(columns)), _BATCH_SIZE):
        first, second = np.nonzero(observed[:, batch].T @ observed < enough)
        pairs = columns[np.column_stack([batch[first], second])]
        found.append(pairs[pairs[:, 0] < pairs[:, 1]])
    return np.vstack(found)
