"""Write a fitted graph in dagitty's text."""

from collections.abc import Hashable
from typing import Any

import pandas as pd

from skdag._plot.diagram import Diagram, Edge, node_list


def write_dagitty(model: Any, exposure: Hashable | None, outcome: Hashable | None) -> str:
    """Return the text, one node or edge a line."""
    diagram = Diagram.of(model, instruments=True)
    nodes, edges = list(model.nodes_), list(diagram.edges)
    roles = dict.fromkeys((node.name for node in diagram.nodes), "")
    for role, names in ("exposure", exposure), ("outcome", outcome):
        roles |= dict.fromkeys([] if names is None else node_list(names, nodes, role), role)
    for covariate in getattr(model, "covariates_", []):
        roles[covariate] = "adjusted"
        edges += [Edge(covariate, node, 1.0) for node in nodes]
    for factor, loadings in getattr(model, "factor_loadings_", pd.DataFrame()).items():
        roles[factor] = "latent"
        edges += [Edge(factor, node, 1.0) for node in loadings.index[loadings != 0]]

    marks = ["<->" if edge.confounded else "->" if edge.directed else "--" for edge in edges]
    lines = [_quote(name) + (f" [{role}]" if role else "") for name, role in roles.items()]
    lines += [
        f"{_quote(edge.source)} {mark} {_quote(edge.target)}"
        for edge, mark in zip(edges, marks, strict=True)
    ]
    return "\n".join(["pdag {" if "--" in marks else "dag {", *lines, "}\n"])


def _quote(name: Hashable) -> str:
    return '"' + " ".join(str(name).splitlines()).replace("\\", "\\\\").replace('"', '\\"') + '"'
