"""Check that each instrument acts on its own gene, and on nothing else."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtri

from skdag._findings.association import measure
from skdag._findings.imputations import Imputations
from skdag._graph.sparse import from_arrows, parent_lists, to_arrows
from skdag._linear.regression import whitener
from skdag.data import Dataset

MIN_F_STATISTIC = 10.0
MAX_LINKAGE = 0.1  # squared correlation
LEVEL = 0.01
_SUSPICION = 0.5  # a completion can shrink a z statistic by half, so the screen is lenient


@dataclass(frozen=True)
class Diagnosis:
    """One entry for each pair of an instrument and its gene. Variable -1 stands for none."""

    arrows: np.ndarray  # (instrument, gene)
    f_statistics: np.ndarray
    p_values: np.ndarray  # of acting on no other node
    suspects: np.ndarray  # the other node that it acts on
    linkages: np.ndarray  # the largest squared correlation with another gene's instrument
    partners: np.ndarray  # that instrument, if the two are in linkage

    @property
    def valid(self) -> np.ndarray:
        return (self.f_statistics >= MIN_F_STATISTIC) & (self.suspects < 0) & (self.partners < 0)

    @property
    def side_effects(self) -> np.ndarray:
        """The undeclared arrows from instruments to nodes."""
        return np.column_stack([self.arrows[:, 0], self.suspects])[self.suspects >= 0]


def instrument_arrows(data: Dataset) -> np.ndarray:
    """Return one (instrument, gene) a row."""
    arrows = [(instrument, gene) for gene, own in enumerate(data.instruments) for instrument in own]
    return np.array(arrows, dtype=np.int64).reshape(-1, 2)


def with_instruments(data: Dataset, dag: csr_array) -> csr_array:
    """Extend a graph over the nodes to one over all variables."""
    return from_arrows(np.vstack([to_arrows(dag), instrument_arrows(data)]), data.n_variables)


def with_suspected_side_effects(completion: Imputations, graph: csr_array) -> csr_array:
    """Add the undeclared arrows from instruments that one completion makes worth testing.

    Cells drawn without an arrow would hide it from the test.
    """
    data = completion.data
    p_values, suspects = _test_exclusion(completion, parent_lists(graph), instrument_arrows(data))
    arrows = np.column_stack([np.arange(data.n_nodes, data.n_variables), suspects])
    return graph + from_arrows(arrows[p_values < _SUSPICION], data.n_variables)


def diagnose(imputations: Imputations, graph: csr_array, merged: Container[int]) -> Diagnosis:
    """Check the instruments against a graph over all variables.

    Each of ``merged`` stands for several identical columns, so is in linkage with itself.
    """
    data = imputations.data
    arrows = instrument_arrows(data)
    first_stage = measure(imputations, arrows, [()] * len(arrows))
    p_values, suspects = _test_exclusion(imputations, parent_lists(graph), arrows)
    suspects = np.where(p_values < LEVEL, suspects, -1)
    own = arrows[:, 0] - data.n_nodes
    linkages, partners = _find_linkage(data, arrows, merged)
    return Diagnosis(
        arrows, first_stage.f_statistics, p_values[own], suspects[own], linkages, partners
    )


def _test_exclusion(
    imputations: Imputations, parents: Sequence[Sequence[int]], arrows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Test that each instrument is independent of every other node given that node's parents."""
    data, missing = imputations.data, imputations.table.missing
    n_instruments = data.n_variables - data.n_nodes
    smallest, suspects = np.ones(n_instruments), np.full(n_instruments, -1)
    # Among nodes of one width, the largest statistic has the smallest p-value.
    for width in np.unique(data.widths[: data.n_nodes]) if n_instruments else ():
        nodes = np.flatnonzero(data.widths[: data.n_nodes] == width)
        pairs = _strongest_associations(data, missing, parents, nodes)
        p_values = measure(imputations, pairs, [parents[node] for node in pairs[:, 1]]).p_values
        rows = pairs[:, 0] - data.n_nodes
        better = p_values < smallest[rows]
        smallest[rows[better]], suspects[rows[better]] = p_values[better], pairs[better, 1]
    n_tests = data.n_nodes - np.bincount(arrows[:, 0] - data.n_nodes, minlength=n_instruments)
    # Sidak's correction: the residuals of different nodes are independent.
    corrected = -np.expm1(np.maximum(n_tests, 1) * np.log1p(-np.minimum(smallest, 1 - 1e-16)))
    return corrected, suspects


def _strongest_associations(
    data: Dataset, missing: np.ndarray, parents: Sequence[Sequence[int]], nodes: np.ndarray
) -> np.ndarray:
    """Pair each instrument with the node whose residuals it explains best."""
    with_dosages = data.gram[:, data.starts[data.n_nodes] :]
    n_observed = data.n_rows - missing.sum(axis=0)
    best, chosen = np.zeros(with_dosages.shape[1]), np.full(with_dosages.shape[1], -1)
    for node in nodes.tolist():
        family, width = [*parents[node], node], data.widths[node]
        shares = np.square(whitener(data, *family) @ with_dosages[data.columns(*family)])
        left = 1 - shares[:-width].sum(axis=0)
        left[left < 1e-8] = np.inf  # the node's own instruments
        statistics = n_observed[node] * shares[-width:].sum(axis=0) / left
        chosen[statistics > best] = node
        np.maximum(best, statistics, out=best)
    return np.column_stack([np.arange(data.n_nodes, data.n_variables), chosen])[chosen >= 0]


def _find_linkage(
    data: Dataset, arrows: np.ndarray, merged: Container[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Find, for each instrument of each gene, the closest instrument of another gene."""
    first = data.starts[data.n_nodes]
    correlations = data.gram[first:, first:]
    n_genes = np.bincount(arrows[:, 0] - data.n_nodes)
    linkages, partners = np.zeros(len(arrows)), np.zeros(len(arrows), dtype=np.int64)
    for row, (instrument, gene) in enumerate(arrows.tolist()):
        squares = np.square(correlations[instrument - data.n_nodes])
        own = np.subtract(data.instruments[gene], data.n_nodes)
        squares[instrument - data.n_nodes] = instrument in merged
        squares[own[n_genes[own] == 1]] = 0
        closest = squares.argmax()
        linkages[row], partners[row] = squares[closest], data.n_nodes + closest
    by_chance = chdtri(1, LEVEL / max(len(n_genes), 1)) / data.size
    return linkages, np.where(linkages >= min(max(MAX_LINKAGE, by_chance), 0.8), partners, -1)
