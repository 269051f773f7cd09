"""The picture methods of the estimators."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skdag._plot.diagram import Diagram
from skdag._plot.dot import write_dot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from skdag._plot.graph import GraphDisplay
    from skdag._plot.heat_map import PosteriorDisplay


class PlotMixin:
    """Draw a fitted graph and its edge probabilities."""

    def plot(
        self,
        focus: Hashable | Iterable[Hashable] | None = None,
        *,
        radius: int = 1,
        effects: pd.Series | pd.DataFrame | Mapping[Hashable, float] | None = None,
        labels: Iterable[Hashable] | None = None,
        instruments: bool = False,
        ax: "Axes | None" = None,
    ) -> "GraphDisplay":
        """Draw the graph. This needs the ``plot`` extra.

        A node's shape shows its kind. An edge's width shows its probability and its colour the
        sign of its effect; it has an arrowhead only if its direction is settled. The graph is
        drawn in layers or, if those would fit on no page, with neighbours close together.

        Parameters
        ----------
        focus : node or list of nodes, default=None
            Draw only these nodes, in bold outline, and their surroundings. None draws all.
        radius : int, default=1
            How many edges, in either direction, the surroundings reach.
        effects : Series, dict or DataFrame, default=None
            A number for each node, by which it is coloured. Of a DataFrame indexed by node, as
            :func:`~skdag.effects.survival_effects` returns, the ``effect`` column is used.
            A node with several numbers takes the largest in size.
        labels : list of nodes, default=None
            Name only these nodes and shrink the rest to dots. None names all.
        instruments : bool, default=False
            Whether to draw the instruments too.
        ax : matplotlib Axes, default=None
            The axes to fit the picture into. None makes a figure of the size it needs.

        Returns
        -------
        GraphDisplay
            Holds ``figure_``, ``ax_``, ``legend_``, ``colorbar_`` (None without ``effects``) and
            ``labels_``, which maps each named node to its text.

        Examples
        --------
        >>> from skdag import MixedDAG
        >>> from skdag.datasets import make_mixed_dag
        >>> model = MixedDAG().fit(make_mixed_dag(random_state=0).frame)
        >>> display = model.plot(focus=model.nodes_[0], radius=2)
        >>> model.nodes_[0] in display.labels_
        True
        """
        check_is_fitted(self)
        with _plot_extra("plot"):
            from skdag._plot.graph import draw_graph
        diagram = Diagram.of(self, focus, radius, instruments)
        return draw_graph(diagram.with_labels(labels).with_effects(effects), ax)

    def plot_posteriors(
        self, nodes: Iterable[Hashable] | None = None, *, ax: "Axes | None" = None
    ) -> "PosteriorDisplay":
        """Draw ``edge_posteriors_`` as a heat map. This needs the ``plot`` extra.

        Parameters
        ----------
        nodes : list of nodes, default=None
            The rows and columns, in order. None takes ``nodes_``.
        ax : matplotlib Axes, default=None
            The axes to draw on. None makes a figure of the size it needs.

        Returns
        -------
        PosteriorDisplay
            Holds ``figure_``, ``ax_``, the image ``im_`` and ``colorbar_``.

        Examples
        --------
        >>> from skdag import MixedDAG
        >>> from skdag.datasets import make_mixed_dag
        >>> model = MixedDAG().fit(make_mixed_dag(random_state=0).frame)
        >>> model.plot_posteriors(model.nodes_[:4]).im_.get_array().shape
        (4, 4)
        """
        check_is_fitted(self)
        with _plot_extra("plot_posteriors"):
            from skdag._plot.heat_map import draw_posteriors
        return draw_posteriors(self, nodes, ax)

    def to_dot(
        self,
        focus: Hashable | Iterable[Hashable] | None = None,
        *,
        radius: int = 1,
        instruments: bool = False,
    ) -> str:
        """Write the graph in Graphviz's DOT language, styled as :meth:`plot` styles it.

        Parameters
        ----------
        focus : node or list of nodes, default=None
            Keep only these nodes and their surroundings. None keeps all.
        radius : int, default=1
            How many edges, in either direction, the surroundings reach.
        instruments : bool, default=False
            Whether to add the instruments.

        Returns
        -------
        str
            The DOT source. An edge whose direction is not settled has ``dir=none``.

        Examples
        --------
        >>> from skdag import MixedDAG
        >>> from skdag.datasets import make_mixed_dag
        >>> model = MixedDAG().fit(make_mixed_dag(random_state=0).frame)
        >>> model.to_dot().count(" -> ") == len(model.edges_)
        True
        """
        check_is_fitted(self)
        return write_dot(Diagram.of(self, focus, radius, instruments))


@contextmanager
def _plot_extra(method: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(
            f"{method}() needs skdag's plot extra ({error}). Install it with "
            '`pip install matplotlib "pygraphviz>=2"`, or with `pip install ".[plot]"` in '
            "skdag's source folder. to_dot() works without it."
        ) from error
