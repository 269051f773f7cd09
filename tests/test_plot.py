import pickle
import subprocess
import sys
import xml.etree.ElementTree as ET
from itertools import combinations, pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from pygraphviz import AGraph
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from skdag import SurrogateInterventionDAG
from skdag._plot import PlotMixin
from skdag._plot.diagram import MAX_NODES, SIGN_COLORS
from skdag.datasets import make_eqtl_dag

AWKWARD_NAMES = [
    'say "hi"',
    "back\\slash\\",
    "\\N \\n \\G",
    "<b>bold</b>",
    "$x_{$",
    "$\\alpha$",
    "two\nlines",
    "Größe µ",
    "R&amp;D",
    "a -> b; }",
    "node",
    "%1",
    7,
]


class Drawn(PlotMixin, BaseEstimator):
    """A graph with exactly the fitted attributes that a test sets."""

    def fit(self, nodes, edges=(), categorical=(), instruments=()):
        self.nodes_ = np.array(nodes, dtype=object)
        self.kinds_ = np.array(["categorical" if n in categorical else "continuous" for n in nodes])
        columns = ["source", "target", "probability", "directed", "effect"]
        self.edges_ = pd.DataFrame(edges, columns=columns)
        self.confounded_ = pd.DataFrame(columns=["source", "target", "probability"])
        self.instruments_ = pd.DataFrame(instruments, columns=["gene", "instrument", "valid"])
        self.edge_posteriors_ = np.zeros((len(nodes), len(nodes)), dtype=np.float32)
        for source, target, probability, *_ in edges:
            self.edge_posteriors_[nodes.index(source), nodes.index(target)] = probability
        return self


@pytest.fixture
def model():
    return Drawn().fit(
        ["a", "b", "c", "d", "alone"],
        [("a", "b", 1.0, True, 0.5), ("b", "c", 0.6, False, -0.7), ("c", "d", 0.8, True, np.nan)],
        categorical=["d"],
        instruments=[("a", "rs1", True), ("b", "rs1", True), ("d", "rs2", False)],
    )


def chain(names):
    return Drawn().fit(names, [(a, b, 1.0, True, 1.0) for a, b in pairwise(names)])


def random_graph(n_nodes, n_edges, prefix="g"):
    arrows = make_eqtl_dag(5, n_nodes, n_edges, random_state=0).adjacency.nonzero()
    names = [f"{prefix}{number}" for number in range(n_nodes)]
    edges = [(names[i], names[j], 0.9, i % 3 > 0, (-1) ** j) for i, j in zip(*arrows, strict=True)]
    return Drawn().fit(names, edges, categorical=names[::5])


def parts(display):
    nodes, edges, heads = display.ax_.collections
    return nodes, edges, heads


def legend_texts(display):
    return {text.get_text() for text in display.legend_.get_texts()}


def assert_readable(display):
    """Each label is visible, inside its own node and the axes, and clear of all else."""
    display.figure_.draw_without_rendering()
    ax = display.ax_
    assert all(label.get_visible() for label in display.labels_.values())
    boxes = [label.get_window_extent() for label in display.labels_.values()]
    outlines = [path.transformed(ax.transData) for path in ax.collections[0].get_paths()]
    for box, outline in zip(boxes, outlines, strict=True):
        middle = (box.y0 + box.y1) / 2
        assert outline.contains_points([(box.x0, middle), (box.x1, middle)]).all()
    boxes.append(display.legend_.get_window_extent())
    if display.colorbar_ is not None:
        boxes.append(display.colorbar_.ax.get_tightbbox())
    low, high = np.array([box.min for box in boxes]), np.array([box.max for box in boxes])
    assert (low >= ax.bbox.min - 1).all()
    assert (high <= ax.bbox.max + 1).all()
    overlaps = ((low[:, None] < high) & (low < high[:, None])).all(axis=2)
    assert overlaps.sum() == len(boxes)


@pytest.mark.parametrize(
    ("n_nodes", "n_edges", "prefix"),
    [(2, 1, "g"), (30, 0, "g"), (10, 12, "g"), (50, 60, "ENSG00000141510."), (764, 1500, "g")],
)
def test_labels_never_overlap(n_nodes, n_edges, prefix):
    display = random_graph(n_nodes, n_edges, prefix).plot(effects={f"{prefix}0": 1.0})
    assert len(display.labels_) == n_nodes
    assert_readable(display)


@pytest.mark.parametrize("sources", [[0] * 99, range(399)], ids=["hub", "chain"])
def test_a_lopsided_graph_is_not_drawn_as_a_strip(sources):
    edges = [(source, target, 1.0, True, 1.0) for target, source in enumerate(sources, start=1)]
    display = Drawn().fit(list(range(len(edges) + 1)), edges).plot()
    assert_readable(display)
    width, height = display.figure_.get_size_inches()
    assert 0.4 < width / height < 2.5


def test_the_picture_follows_the_given_axes_when_they_shrink():
    figure, ax = plt.subplots(figsize=(8, 8))
    display = random_graph(20, 25).plot(ax=ax)
    assert (display.figure_, display.ax_) == (figure, ax)
    assert plt.get_fignums() == [figure.number]
    assert_readable(display)

    size = display.labels_["g0"].get_fontsize()
    figure.set_size_inches(4, 4)
    figure.draw_without_rendering()
    assert display.labels_["g0"].get_fontsize() == pytest.approx(size / 2, rel=0.01)
    boxes = [label.get_window_extent() for label in display.labels_.values()]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_small_axes_hold_a_small_graph_and_hide_the_names_of_a_large_one():
    _, (left, right) = plt.subplots(1, 2, figsize=(6, 2.5))
    assert_readable(random_graph(8, 8).plot(ax=left))
    with pytest.warns(UserWarning, match="300 nodes are too small"):
        display = random_graph(300, 400).plot(ax=right)
    assert not any(label.get_visible() for label in display.labels_.values())


def test_edges_show_size_probability_sign_and_settled_direction(model):
    display = model.plot()
    _, edges, heads = parts(display)
    assert [to_hex(color) for color in edges.get_edgecolor()] == list(SIGN_COLORS.values())
    assert np.argsort(edges.get_edgecolor()[:, 3]).tolist() == [1, 2, 0]
    assert np.argsort(edges.get_linewidth()).tolist() == [2, 0, 1]

    centres = np.array([label.get_position() for label in display.labels_.values()])
    tips = [head.vertices[0] for head in heads.get_paths()]
    pointed_at = [model.nodes_[np.hypot(*(centres - tip).T).argmin()] for tip in tips]
    assert pointed_at == ["b", "d"]


def test_layered_edges_go_around_other_nodes():
    model = random_graph(50, 80)
    nodes, edges, _ = parts(model.plot())
    outlines = dict(zip(model.nodes_, nodes.get_paths(), strict=True))
    for edge, path in zip(model.edges_.itertuples(), edges.get_paths(), strict=True):
        points = np.concatenate([curve(np.linspace(0, 1, 30)) for curve, _ in path.iter_bezier()])
        crossed = {name for name, shape in outlines.items() if shape.contains_points(points).any()}
        assert crossed <= {edge.source, edge.target}


def test_shape_shows_kind_and_the_legend_holds_only_what_is_drawn(model):
    display = model.plot()
    corners = [len(path.vertices) - 1 for path in parts(display)[0].get_paths()]
    assert [count == 4 for count in corners] == [False, False, False, True, False]
    assert {"categorical", "direction not settled", "negative effect"} <= legend_texts(display)
    assert "instrument" not in legend_texts(display)
    assert legend_texts(model.plot("alone")) == {"continuous"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"focus": "b"}, "a b c"),
        ({"focus": "a", "radius": 2}, "a b c"),
        ({"focus": ["a", "alone"], "radius": 0}, "a alone"),
        ({"focus": pd.Index(["d"]), "instruments": True}, "c d rs2"),
        ({"instruments": True}, "a b c d alone rs1 rs2"),
    ],
)
def test_focus_and_instruments_choose_the_nodes(model, options, expected):
    assert list(model.plot(**options).labels_) == expected.split()
    assert AGraph(string=model.to_dot(**options)).nodes() == expected.split()


def test_unlabelled_nodes_are_still_drawn(model):
    display = model.plot(labels=["c"])
    assert list(display.labels_) == ["c"]
    assert len(parts(display)[0].get_paths()) == 5


@pytest.mark.parametrize("container", [dict, pd.Series, lambda e: pd.DataFrame({"effect": e})])
def test_effects_colour_nodes_around_zero(model, container):
    display = model.plot(effects=container({"b": -1.0, "a": 2.0, "c": 0.0, "d": np.inf}))
    a, b, c, d, alone = parts(display)[0].get_facecolor()[:, :3]
    assert (display.colorbar_.vmin, display.colorbar_.vmax) == (-2, 2)
    assert (a.argmax(), b.argmax()) == (0, 2)
    assert c.min() > 0.9 > d.max()
    assert (d == alone).all()
    assert "no estimate" in legend_texts(display)


def test_a_node_with_an_effect_for_each_level_takes_the_largest(model):
    display = model.plot(effects=pd.Series([0.1, -3.0, 1.0], index=["d", "d", "d"]))
    assert display.colorbar_.vmax == 3
    assert parts(display)[0].get_facecolor()[3, :3].argmax() == 2


def test_names_stay_text_in_matplotlib():
    model = chain(AWKWARD_NAMES)
    graph = model.plot(effects=pd.Series({7: 1.0}, name="$x_{$"))
    heat_map = model.plot_posteriors()
    assert_readable(graph)
    heat_map.figure_.draw_without_rendering()
    for texts in (graph.labels_.values(), heat_map.ax_.get_xticklabels()):
        assert [text.get_text() for text in texts] == [str(name) for name in AWKWARD_NAMES]
        assert not any(text.get_parse_math() for text in texts)


def test_an_estimator_draws_what_it_fitted():
    data = make_eqtl_dag(n_nodes=8, instrumented_share=0.5, random_state=0)
    model = SurrogateInterventionDAG(data.instruments).fit(data.frame)
    display = model.plot(instruments=True)
    assert set(display.labels_) == set(data.frame)
    assert len(parts(display)[2].get_paths()) == model.edges_.directed.sum() + 4
    drawn = AGraph(string=model.to_dot()).edges()
    assert set(map(tuple, drawn)) == set(zip(model.edges_.source, model.edges_.target, strict=True))


def test_names_stay_text_in_dot():
    graph = AGraph(string=chain(AWKWARD_NAMES).to_dot())
    svg = ET.fromstring(graph.draw(format="svg", prog="dot"))
    nodes = svg.iterfind(".//{*}g[@class='node']")
    rendered = ["\n".join(text.text for text in node.iterfind("{*}text")) for node in nodes]
    assert rendered == [str(name) for name in AWKWARD_NAMES]
    assert graph.number_of_edges() == len(AWKWARD_NAMES) - 1


def test_dot_marks_unsettled_directions_and_doubtful_instruments(model):
    graph = AGraph(string=model.to_dot(instruments=True))
    assert [tuple(e) for e in graph.edges() if e.attr["dir"] == "none"] == [("b", "c")]
    assert [tuple(e) for e in graph.edges() if e.attr["style"] == "dashed"] == [("rs2", "d")]
    assert graph.get_node("d").attr["shape"] == "box"


def test_heat_map_has_sources_as_rows(model):
    np.testing.assert_array_equal(model.plot_posteriors().im_.get_array(), model.edge_posteriors_)
    _, ax = plt.subplots()
    display = model.plot_posteriors(["c", "b"], ax=ax)
    assert display.ax_ is ax
    assert display.im_.get_clim() == (0, 1)
    assert [(text.get_position(), text.get_text()) for text in ax.texts] == [((0, 1), "0.60")]


def test_a_large_heat_map_drops_names_and_keeps_every_edge_in_view():
    ax = random_graph(400, 500).plot_posteriors().ax_
    assert len(ax.get_xticks()) == 0
    assert len(ax.collections[0].get_offsets()) == 500


def test_a_figure_can_be_pickled(model):
    figure = pickle.loads(pickle.dumps(model.plot().figure_))
    figure.draw_without_rendering()
    assert [text.get_text() for text in figure.axes[0].texts] == list(model.nodes_)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.plot("alon"), "focus names 'alon'.*Did you mean 'alone'"),
        (lambda m: m.plot(labels=["x"]), "labels names 'x'"),
        (lambda m: m.plot(effects={"x": 1}), "effects names 'x'"),
        (lambda m: m.plot(effects=pd.DataFrame({"beta": {"a": 1}})), "no 'effect' column"),
        (lambda m: m.plot("a", radius=-1), "radius"),
        (lambda m: m.plot([]), "would have 0"),
        (lambda m: m.plot_posteriors(["x"]), "nodes names 'x'"),
        (lambda m: m.fit(list(range(MAX_NODES + 1))).plot(), "5,001.*`focus`"),
    ],
)
def test_bad_requests_are_refused_before_a_figure_is_made(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model)
    assert not plt.get_fignums()


@pytest.mark.parametrize("method", ["plot", "plot_posteriors", "to_dot"])
def test_pictures_need_a_fit(method):
    with pytest.raises(NotFittedError):
        getattr(Drawn(), method)()


def test_without_the_plot_extra_dot_works_and_plot_says_what_to_install():
    script = """
import sys
sys.modules.update(matplotlib=None, pygraphviz=None)
import pandas as pd
from skdag._plot import PlotMixin
from sklearn.base import BaseEstimator

class Empty(PlotMixin, BaseEstimator):
    def fit(self):
        self.nodes_, self.kinds_, self.edges_ = ["a"], ["continuous"], pd.DataFrame()
        self.confounded_ = pd.DataFrame()
        return self

print(Empty().fit().to_dot())
Empty().fit().plot()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert '"a" [' in result.stdout
    assert 'pip install ".[plot]"' in result.stderr.splitlines()[-1]
