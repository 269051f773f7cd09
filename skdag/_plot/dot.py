"""Write a diagram in Graphviz's DOT language."""

from collections.abc import Hashable

from skdag._plot.diagram import SHAPES, SIGN_COLORS, Diagram, Edge, Node, edge_opacity, edge_width

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r"})


def write_dot(diagram: Diagram) -> str:
    """Return the DOT source, one statement a line."""
    statements = [
        "rankdir=LR",
        'node [fontname="Helvetica"]',
        *map(_node_statement, diagram.nodes),
        *map(_edge_statement, diagram.edges),
    ]
    return "digraph {\n" + "".join(f"  {statement};\n" for statement in statements) + "}\n"


def _node_statement(node: Node) -> str:
    label = _quote(node.name).replace("&", "&amp;")  # Graphviz decodes entities in any label
    outline = ", penwidth=2" if node.in_focus else ""
    return f"{_quote(node.name)} [label={label}, shape={SHAPES[node.kind]}{outline}]"


def _edge_statement(edge: Edge) -> str:
    color = f"{SIGN_COLORS[edge.sign]}{round(255 * edge_opacity(edge.probability)):02x}"
    style = f'color="{color}", penwidth={edge_width(edge.size):.2f}'
    if edge.label:
        style += f", label={_quote(edge.label)}"
    if edge.confounded:
        style += ", dir=both, style=dotted, constraint=false"
    elif not edge.directed:
        style += ", dir=none"
    if edge.doubtful:
        style += ", style=dashed"
    return f"{_quote(edge.source)} -> {_quote(edge.target)} [{style}]"


def _quote(name: Hashable) -> str:
    return f'"{str(name).translate(_ESCAPES)}"'
