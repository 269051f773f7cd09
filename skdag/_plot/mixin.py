"""The picture methods of the estimators."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skdag._plot.dagitty import write_dagitty
from skdag._plot.diagram import Diagram
from skdag._plot.dot import write_dot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from skdag._plot.effect import EffectDisplay
    from skdag._plot.graph import GraphDisplay
    from skdag._plot.heat_map import PosteriorDisplay


class PlotMixin:
    """Draw a fitted graph and its edge probabilities."""

    _dependence: Callable[..., Any]

    def plot(
        self,
        focus: Hashable | Iterable[Hashable] | None = None,
        *,
        radius: int = 1,
        effects: pd.Series | pd.DataFrame | Mapping[Hashable, float] | None = None,
        labels: Iterable[Hashable] | None = None,
        instruments: bool = False,
        factors: bool | None = None,
        threshold: float = 0.0,
        min_probability: float = 0.0,
        edge_labels: str | None = None,
        layout: str = "auto",
        ax: "Axes | None" = None,
    ) -> "GraphDisplay":
        """Draw the graph. This needs the ``plot`` extra.

        A node's shape shows its kind. An edge's width shows the size of its effect, its colour the
        sign, and its opacity its probability; it has an arrowhead only if its direction is settled.

        Parameters
        ----------
        focus : node or list of nodes, default=None
            Draw only these nodes, in bold outline, and their surroundings. None draws all.
        radius : int, default=1
            How many edges, in either direction, the surroundings reach.
        effects : Series, dict or DataFrame, default=None
            A number for each node, by which it is coloured. Of a DataFrame indexed by node, as
            :func:`~skdag.effects.total_effects` returns, ``standardized_effect`` is used, or else
            ``effect``.
            A node with several numbers takes the largest in size.
        labels : list of nodes, default=None
            Name only these nodes and shrink the rest to dots. None names all.
        instruments : bool, default=False
            Whether to draw the instruments too.
        factors : bool, default=None
            Whether to draw the hidden factors, with their loadings of 0.3 or more. None does so
            if there are at most 40 of those.
        threshold : float, default=0.0
            Leave out the edges whose standardised ``effect`` is smaller in size.
        min_probability : float, default=0.0
            Leave out the edges whose ``probability`` is smaller.
        edge_labels : {"effect", "probability"}, default=None
            The number to write on each edge.
        layout : {"auto", "tiers", "layers", "force"}, default="auto"
            A band for each of ``Knowledge``'s tiers; layers from causes to effects; or strongly
            linked nodes close together. "auto" takes tiers if there are any, and layers if these
            fit a page and hardly cross.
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
        diagram = Diagram.of(self, focus, radius, instruments, threshold, min_probability)
        diagram = diagram.with_factors(self, factors, threshold).with_edge_labels(edge_labels)
        return draw_graph(diagram.with_labels(labels).with_effects(effects), layout, ax)

    def plot_effect(
        self, X: Any, source: Hashable, target: Hashable, *, ax: "Axes | None" = None
    ) -> "EffectDisplay":
        """Draw how a node depends on one of its parents, with the data. This needs ``plot`` too.

        The line is the target's mean, or a category's probability, if the source is set and the
        other parents are as in the rows. Each row's residual is added to the line.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            Rows with the columns seen in ``fit``. Those that lack a parent are left out.
        source, target : node
            The ends of an arrow in ``edges_``.
        ax : matplotlib Axes, default=None
            The axes to draw on. None makes a figure.

        Returns
        -------
        EffectDisplay
            Holds ``figure_``, ``ax_``, and ``curve_``, a DataFrame of the line or lines.

        Examples
        --------
        >>> from skdag import MixedDAG
        >>> from skdag.datasets import make_mixed_dag
        >>> X = make_mixed_dag(random_state=0).frame
        >>> model = MixedDAG().fit(X)
        >>> source, target = model.edges_.loc[0, ["source", "target"]]
        >>> model.plot_effect(X, source, target).ax_.get_xlabel() == source
        True
        """
        check_is_fitted(self)
        with _plot_extra("plot_effect"):
            from skdag._plot.effect import draw_effect
        return draw_effect(self._dependence(X, source, target), ax)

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
        factors: bool | None = None,
        threshold: float = 0.0,
        min_probability: float = 0.0,
        edge_labels: str | None = None,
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
        factors : bool, default=None
            Whether to add the hidden factors, as :meth:`plot` does.
        threshold : float, default=0.0
            Leave out the edges whose standardised ``effect`` is smaller in size.
        min_probability : float, default=0.0
            Leave out the edges whose ``probability`` is smaller.
        edge_labels : {"effect", "probability"}, default=None
            The number to write on each edge.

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
        diagram = Diagram.of(self, focus, radius, instruments, threshold, min_probability)
        diagram = diagram.with_factors(self, factors, threshold)
        return write_dot(diagram.with_edge_labels(edge_labels))

    def to_dagitty(self, exposure: Hashable | None = None, outcome: Hashable | None = None) -> str:
        """Write the graph in the text of dagitty, for its R package and its web page.

        Parameters
        ----------
        exposure, outcome : node, default=None
            Nodes to mark as such.

        Returns
        -------
        str
            A ``dag``, or a ``pdag`` if some directions are not settled. Instruments are nodes,
            covariates are adjusted, and hidden factors are latent.

        Examples
        --------
        >>> import numpy as np, pandas as pd
        >>> from skdag import Knowledge, MixedDAG
        >>> values = np.random.default_rng(0).normal(size=(200, 2)).cumsum(axis=1)
        >>> X = pd.DataFrame(values, columns=["age", "pressure"])
        >>> print(MixedDAG(knowledge=Knowledge(roots=["age"])).fit(X).to_dagitty("age"), end="")
        dag {
        "age" [exposure]
        "pressure"
        "age" -> "pressure"
        }
        """
        check_is_fitted(self)
        return write_dagitty(self, exposure, outcome)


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
