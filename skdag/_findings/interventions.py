"""Say what each intervention did, and which arrows it bears out."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import ndtr

from skdag._families.intervened import cut_probability
from skdag._graph.sparse import from_arrows, lookup, parent_lists, to_arrows
from skdag._responses import find_responses, find_targets, find_total_responses
from skdag.data import Dataset
from skdag.data._interventions import find_indicators, marked_rows

_SURE = 0.95  # that a node was cut off, where nothing else shows that the intervention worked
_MIN_Z = 2.58  # one in a hundred
# A node stayed put if its shift, in standard deviations, is within this at the level of 5%.
_NEGLIGIBLE_SHIFT, _ONE_SIDED_Z = 0.25, 1.64
_COLUMNS = [
    "intervention",
    "target",
    "n_rows",
    "kind",
    "effect",
    "p_value",
    "n_moved",
    "other_targets",
]


class Experiments:
    """The interventions of a table, in the light of its graph.

    Attributes
    ----------
    table : DataFrame
        One row for each indicator, with variables as numbers and -1 for none.
    """

    def __init__(self, data: Dataset, dag: csr_array) -> None:
        self._data, self._dag, self.indicators = data, dag, find_indicators(data)
        self.table = pd.DataFrame(columns=_COLUMNS)
        if not len(self.indicators):
            return
        self._targets = targets = find_targets(data, self.indicators)
        parents = parent_lists(dag)
        self._direct = find_responses(data, self.indicators, parents)
        self._total = find_total_responses(data, self.indicators, self._direct)

        is_other = np.arange(data.n_nodes) != targets[:, None]
        self._moved = self._total.are_clear & is_other
        self._is_direct = self._direct.are_clear & is_other
        described = [self._describe(k, parents) for k in range(len(targets))]
        self.table = pd.DataFrame(described, columns=_COLUMNS)

    def extend(self, graph: csr_array, valid: np.ndarray) -> tuple[csr_array, np.ndarray]:
        """Add arrows from indicators to a graph over all variables, and to the valid instruments.

        The graph gets the nodes that moved further than their parents explain. An intervention
        that worked directs the arrows at its target, as an instrument does.
        """
        if not len(self.indicators):
            return graph, valid
        targets, (rows, nodes) = self._targets, np.nonzero(self._is_direct)
        side_effects = np.column_stack([self.indicators[rows], nodes])
        own = np.column_stack([self.indicators, targets])[self._works()]
        valid = valid[~np.isin(valid[:, 0], self.indicators)]
        valid = np.vstack([valid, own, side_effects[targets[rows] < 0]])
        return graph + from_arrows(side_effects, graph.shape[0]), valid

    def relabel(self, evidence: np.ndarray) -> np.ndarray:
        """Mark each of ``to_arrows(dag)`` whose target moved when its source was set."""
        if not len(self.indicators):
            return evidence
        # Given the arrow, one test is at stake, and not one for each node.
        arrows = to_arrows(self._dag)
        found = self._of_sources(self._moved | (np.abs(self._total.z) > _MIN_Z), arrows)
        is_cut = self.table["kind"].to_numpy() == "cut"
        cuts = dict(zip(self._targets[is_cut], self.indicators[is_cut], strict=True))
        for k in np.flatnonzero(~found & np.isin(arrows[:, 0], list(cuts))):
            source, target = arrows[k]
            found[k] = self._follows(source, target, marked_rows(self._data, cuts[source]))
        return np.where(found & (evidence != "knowledge"), "intervention", evidence)

    def unsettle(self, edges: pd.DataFrame) -> pd.DataFrame:
        """Settle no arrow whose source was set in enough rows to show that its target stayed put.

        Many rows make faint dependences certain, and those are too faint for a test of their own.
        """
        if not len(self.indicators):
            return edges
        sizes = np.array(
            [self._data.row_weights[marked_rows(self._data, v)].sum() for v in self.indicators]
        )
        bounds = (np.abs(self._total.z) + _ONE_SIDED_Z) / np.sqrt(sizes)[:, None]
        stayed = self._of_sources(
            bounds < _NEGLIGIBLE_SHIFT, edges[["source", "target"]].to_numpy()
        )
        is_borne_out = edges["evidence"].isin(["knowledge", "intervention"])
        return edges.assign(directed=edges["directed"] & (is_borne_out | ~stayed))

    def _of_sources(self, holds: np.ndarray, arrows: np.ndarray) -> np.ndarray:
        """Tell for each arrow whether an intervention that worked on its source has a property."""
        rows, nodes = np.nonzero(holds & self._works()[:, None])
        pairs = from_arrows(np.column_stack([self._targets[rows], nodes]), self._data.n_nodes)
        return lookup(pairs, *arrows.T)

    def _works(self) -> np.ndarray:
        return self.table["kind"].isin(["cut", "shift"]).to_numpy()

    def _follows(self, source: int, target: int, rows: np.ndarray) -> bool:
        """Tell whether a node follows another that was set to random values of the usual mean."""
        blocks = self._data.unadjusted.block(source, target)[rows]
        if len(rows) < 4 or not np.ptp(blocks, axis=0).all():
            return False
        width = self._data.widths[source]
        correlation = np.abs(np.corrcoef(blocks.T)[:width, width:]).max()
        return bool(correlation > np.tanh(_MIN_Z / np.sqrt(len(rows) - 3)))

    def _describe(self, k: int, parents: list[list[int]]) -> tuple:
        node, rows = self._targets[k], marked_rows(self._data, self.indicators[k])
        others, kind = np.flatnonzero(self._is_direct[k]), "condition"
        effect = p_value = np.nan
        if node >= 0:
            children = self._dag[[node]].nonzero()[1]
            others, cut = (
                np.setdiff1d(others, children),
                cut_probability(self._data, node, parents[node]),
            )
            moved = max(self._total.probabilities[k, node], self._direct.probabilities[k, node])
            works = moved > 0.5 or cut > _SURE or self._moved[k, children].any()
            kind = "failed" if not works else "cut" if cut > 0.5 else "shift"
            effect, p_value = self._effect(k, rows), 2 * ndtr(-abs(self._total.z[k, node]))
        others = others[np.argsort(-np.abs(self._direct.z[k, others]))]
        n_moved = int(self._moved[k].sum())
        return self.indicators[k], node, len(rows), kind, effect, p_value, n_moved, others

    def _effect(self, k: int, rows: np.ndarray) -> float:
        """Return the shift of the target, in its standard deviations among the other rows."""
        data, node, indicator = self._data, self._targets[k], self.indicators[k]
        step = np.ptp(data.unadjusted.column(indicator))
        # An adjusted column is scaled up by what the covariates took from it.
        scales = [data.block(v)[:, 0] @ data.unadjusted.block(v)[:, 0] for v in (node, indicator)]
        shift = self._total.shifts[k, node] * step * scales[0] / scales[1]
        spread = np.delete(data.unadjusted.block(node)[:, 0], rows).std()
        return float(shift / spread) if spread else np.nan
