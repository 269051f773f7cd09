"""Put the user's names on the findings."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy.sparse import triu

from skdag._findings.instruments import Diagnosis
from skdag._findings.pairs import likely_pairs, pair_posteriors
from skdag._graph.sparse import lookup, to_arrows
from skdag._hidden import Factors
from skdag._input import TableEncoder
from skdag.data import Dataset
from skdag.search import Structure


def edge_table(edges: pd.DataFrame, encoder: TableEncoder) -> pd.DataFrame:
    """Return ``edges_``, surest first."""
    names = np.fromiter(encoder.variables, dtype=object)
    sources, targets = edges["source"].to_numpy(), edges["target"].to_numpy()
    named = edges.assign(
        source=names[sources],
        target=names[targets],
        effect=edges["effect"] * encoder.signs[sources] * encoder.signs[targets],
        iv_effect=edges["iv_effect"] * encoder.signs[sources] * encoder.signs[targets],
    )
    order = np.lexsort((edges["p_value"], -edges["probability"].round(9)))
    return named.take(order).reset_index(drop=True)


def loading_table(factors: Factors | None, data: Dataset, encoder: TableEncoder) -> pd.DataFrame:
    """Return ``factor_loadings_``. A node of several columns has the length of their loadings."""
    loadings = np.zeros((len(encoder.nodes), len(factors or ())))
    if factors is not None:
        firsts, signs = data.starts[: data.n_nodes], encoder.signs[: data.n_nodes, None]
        lengths = np.sqrt(np.add.reduceat(factors.loadings**2, firsts))
        own = np.where(np.isnan(signs), lengths, factors.loadings[firsts] * signs)
        loadings[encoder.positions[: data.n_nodes]] = own + 0.0  # with no negative zeros
    nodes = pd.Index(encoder.nodes, dtype=object, tupleize_cols=False)
    names = [f"factor_{number}" for number in range(1, loadings.shape[1] + 1)]
    while nodes.isin(names).any():  # in a picture they stand beside the nodes
        names = [f"hidden_{name}" for name in names]
    return pd.DataFrame(loadings, index=nodes, columns=names)


def pair_table(structure: Structure, nodes: np.ndarray) -> pd.DataFrame:
    """Return ``confounded_``, surest first."""
    ends = to_arrows(triu(likely_pairs(structure)))
    probabilities = np.minimum(lookup(pair_posteriors(structure), *ends.T), 1.0)
    first, second = nodes[ends].T
    table = pd.DataFrame({"source": first, "target": second, "probability": probabilities})
    return table.sort_values("probability", ascending=False, kind="stable", ignore_index=True)


def misfit_table(structure: Structure, nodes: np.ndarray) -> pd.DataFrame:
    """Return ``misfit_``, worst first."""
    amounts = np.zeros((0, 2)) if structure.misfit is None else structure.misfit
    totals = amounts.sum(axis=1)
    worst = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    dependence, shape = amounts[worst].T
    return pd.DataFrame({"node": nodes[worst], "dependence": dependence, "shape": shape})


def merged_instruments(encoder: TableEncoder) -> dict[int, list[Hashable]]:
    """Return the variables that stand for several identical instruments, with their names."""
    names: dict[int, dict[Hashable, None]] = {}
    for _, snp, variable in encoder.instrument_pairs:
        names.setdefault(variable, {})[snp] = None
    return {
        variable: list(own) for variable, own in names.items() if variable >= 0 and len(own) > 1
    }


def instrument_table(diagnosis: Diagnosis, encoder: TableEncoder) -> pd.DataFrame:
    """Return ``instruments_``: one row for each of the user's pairs, modelled or not."""
    names = np.fromiter([*encoder.variables, None], dtype=object)  # variable -1 is None
    found = {(names[gene], snp): row for row, (snp, gene) in enumerate(diagnosis.arrows.tolist())}
    pairs = encoder.instrument_pairs
    rows = np.array([found.get((gene, variable), -1) for gene, _, variable in pairs], dtype=np.intp)

    def column(values: np.ndarray, if_not_modelled: float) -> np.ndarray:
        return np.append(values, np.array(if_not_modelled, dtype=values.dtype))[rows]

    partners, merged = column(diagnosis.partners, -1), merged_instruments(encoder)
    linked_to = [
        next(name for name in merged[partner] if name != snp)
        if partner in merged
        else names[partner]
        for (_, snp, _), partner in zip(pairs, partners.tolist(), strict=True)
    ]
    return pd.DataFrame(
        {
            "gene": np.fromiter((gene for gene, _, _ in pairs), dtype=object),
            "instrument": np.fromiter((snp for _, snp, _ in pairs), dtype=object),
            "f_statistic": column(diagnosis.f_statistics, 0.0),
            "p_value": column(diagnosis.p_values, np.nan),
            "acts_on": pd.Series(names[column(diagnosis.suspects, -1)], dtype=object),
            "linkage": column(diagnosis.linkages, np.nan),
            "linked_to": pd.Series(linked_to, dtype=object),
            "valid": column(diagnosis.valid, False),
        }
    )


def intervention_table(found: pd.DataFrame, encoder: TableEncoder) -> pd.DataFrame:
    """Return ``interventions_``, in the order of the labels."""
    if found.empty:
        return found
    names = np.fromiter([*encoder.variables, None], dtype=object)  # variable -1 is None
    named = found.assign(
        intervention=[indicator.label for indicator in names[found["intervention"]]],
        target=pd.Series(names[found["target"]], dtype=object),
        effect=found["effect"] * encoder.signs[found["target"]],
        other_targets=[names[own].tolist() for own in found["other_targets"]],
    )
    return named.sort_values("intervention", ignore_index=True)
