"""The fitted attributes and methods that all estimators share."""

from collections.abc import Hashable, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from skdag._estimators.cells import read_evidence
from skdag._estimators.own_graph import find_objections
from skdag._estimators.parameters import Seed, check_fraction, draw_seed
from skdag._estimators.pooling import renumber
from skdag._estimators.predictions import PredictionMixin
from skdag._estimators.tables import (
    edge_table,
    instrument_table,
    intervention_table,
    loading_table,
    merged_instruments,
    misfit_table,
    pair_table,
)
from skdag._findings.edges import describe_edges
from skdag._findings.evidence import find_evidence
from skdag._findings.instruments import diagnose, with_instruments
from skdag._findings.interventions import Experiments
from skdag._findings.pairs import likely_pairs, with_pairs
from skdag._findings.soundness import shrink_unsettled
from skdag._findings.two_stage import estimate_two_stage
from skdag._graph.sparse import from_arrows, parent_lists, to_arrows
from skdag._input import TableEncoder, read_frame, track_columns
from skdag._input.frames import unpack
from skdag._missing import impute
from skdag._network import Mixture
from skdag._plot import PlotMixin
from skdag._table import EncodedTable
from skdag.data import Dataset
from skdag.search import FixedGraph, Structure

if TYPE_CHECKING:
    import networkx as nx


class FittedDAG(CallbackSupportMixin, PredictionMixin, PlotMixin, BaseEstimator):
    """A graph with its probabilities and node models. Square arrays are built on each access."""

    random_state: Seed

    def _conclude(
        self,
        encoder: TableEncoder,
        table: EncodedTable,
        data: Dataset,
        structure: Structure,
        seed: int,
    ) -> None:
        """Set the fitted attributes from a structure. ``data`` is a completion, given that."""
        factors = structure.factors
        graph, pairs = with_instruments(data, structure.dag), likely_pairs(structure)
        imputations = impute(table, data, with_pairs(graph, pairs), seed)
        diagnosis = diagnose(imputations, graph, merged_instruments(encoder))
        graph = graph + from_arrows(diagnosis.side_effects, data.n_variables)
        valid = diagnosis.arrows[diagnosis.valid]
        two_stage = estimate_two_stage(imputations, to_arrows(structure.dag), graph, valid)
        experiments = Experiments(imputations.data, structure.dag)
        graph, valid = experiments.extend(graph, valid)
        evidence = find_evidence(
            imputations,
            structure,
            table.constraints,
            valid,
            encoder.shares,
            two_stage,
            pairs,
        )
        evidence = experiments.relabel(evidence)
        edges = describe_edges(imputations, structure, graph, evidence, two_stage)
        structure, edges = shrink_unsettled(structure, experiments.unsettle(edges))
        unsettled = edges[["source", "target"]].to_numpy()[~edges["directed"]]

        self.n_factors_ = len(factors or ())
        self.factor_loadings_ = loading_table(factors, data, encoder)
        self._encoder, self._network = encoder, Mixture(imputations, graph, self.n_factors_, pairs)
        self._structure = renumber(structure, encoder.positions, len(encoder.nodes))
        self._unsettled = encoder.positions[unsettled]
        self.nodes_ = np.fromiter(encoder.nodes, dtype=object)
        self._tiers = table.rules.tiers
        self.covariates_ = list(encoder.covariates)
        self.kinds_ = np.array(encoder.kinds, dtype=object)
        self.edges_ = edge_table(edges, encoder)
        self.confounded_ = pair_table(self._structure, self.nodes_)
        self.misfit_ = misfit_table(self._structure, self.nodes_)
        self.instruments_ = instrument_table(diagnosis, encoder)
        search = getattr(self, "search", None)
        if not isinstance(search, FixedGraph):  # the user's own graph is taken at its word
            self._network.allow_for_weak_links(imputations.data, table.missing)
        self.objections_ = find_objections(search, self.edges_, imputations, graph, seed)
        self.interventions_ = intervention_table(experiments.table, encoder)
        self.chain_agreement_ = float(structure.chain_agreement)

    @property
    def adjacency_(self) -> np.ndarray:
        """The graph: ``[i, j]`` is 1 for ``i -> j``."""
        return self._fitted_structure().dag.astype(np.int8).toarray()

    @property
    def pdag_(self) -> np.ndarray:
        """``adjacency_``, with both entries set where the direction is not settled."""
        pdag = self.adjacency_
        pdag[self._unsettled[:, 1], self._unsettled[:, 0]] = 1
        return pdag

    @property
    def skeleton_(self) -> np.ndarray:
        """The pairs that passed the selector and the test."""
        return self._fitted_structure().skeleton.astype(np.int8).toarray()

    @property
    def edge_posteriors_(self) -> np.ndarray:
        """``[i, j]`` is the probability of ``i -> j``."""
        exact = self._fitted_structure().posteriors
        # Rounding down to single precision keeps the two directions' sum at most 1.
        steps = np.floor(exact.data * 2**24 + 1e-6).clip(0, 2**24)
        rounded = exact.astype(np.float32)
        rounded.data[:] = steps / 2**24
        return rounded.toarray()

    @property
    def neighborhoods_(self) -> dict[Hashable, list[Hashable]]:
        """The neighbours that the selector proposed for each node."""
        proposed = parent_lists(self._fitted_structure().neighborhoods.T)
        return {
            node: self.nodes_[own].tolist() for node, own in zip(self.nodes_, proposed, strict=True)
        }

    @property
    def separating_sets_(self) -> dict[tuple[Hashable, Hashable], tuple[Hashable, ...]]:
        """For each pair that the test removed, the nodes that it was conditioned on."""
        found, nodes = self._fitted_structure().separating_sets, self.nodes_
        return {(nodes[a], nodes[b]): tuple(nodes[sorted(found[a, b])]) for a, b in sorted(found)}

    def _fitted_structure(self) -> Structure:
        check_is_fitted(self)
        return self._structure

    def factor_scores(self, X: Any) -> pd.DataFrame:
        """Return the expected value of each hidden factor in each row, given its observed cells.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            Rows with the columns seen in ``fit``.

        Returns
        -------
        DataFrame of shape (n_rows, n_factors_)
            In standard deviations of the factors, with the columns of ``factor_loadings_``.
        """
        check_is_fitted(self)
        frame = self._read_new(X)
        scores = self._network.factor_scores(self._encoder.transform(frame)[0])
        return pd.DataFrame(scores, index=frame.index, columns=self.factor_loadings_.columns)

    def score_samples(self, X: Any) -> np.ndarray:
        """Return each row's log-likelihood in the units of ``X``, given its instruments.

        Hidden factors, missing cells, and levels not seen in ``fit``, are integrated out. A node
        adds nothing where it was set, unless ``fit`` found that setting it only shifts it.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            Rows with the columns seen in ``fit``.

        Returns
        -------
        ndarray of shape (n_rows,)
            The log-likelihoods.
        """
        check_is_fitted(self)
        frame = self._read_new(X)
        values, log_jacobian = self._encoder.transform(frame)
        is_cut = self._cut_cells(frame) & ~np.isnan(values)
        change_of_units = np.where(is_cut, 0, log_jacobian)[:, : self._network.n_nodes].sum(axis=1)
        return self._network.log_densities(values, is_cut) + change_of_units

    def _read_new(self, X: Any) -> pd.DataFrame:
        """Read rows that should have the columns seen in ``fit``."""
        X = unpack(X, getattr(self, "feature_names_in_", ()))
        frame = read_frame(X)
        track_columns(self, X, reset=False)
        return frame

    def _cut_cells(self, frame: pd.DataFrame) -> np.ndarray:
        """Mark, by row and variable, the cells that an intervention cut off from their parents."""
        encoder, seen = self._encoder, self.interventions_
        follow_parents = set(seen["target"][seen["kind"] != "cut"])
        cells = encoder.interventions.set_cells(encoder.align(frame))
        is_cut = np.zeros((len(frame), len(encoder.variables)), dtype=bool)
        for variable, name in enumerate(encoder.variables):
            if name in cells and name not in follow_parents:
                is_cut[cells[name], variable] = True
        return is_cut

    def score(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean of :meth:`score_samples`. Higher is better.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            Rows with the columns seen in ``fit``.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_rows,), default=None
            The weight of each row in the mean.

        Returns
        -------
        float
            The mean log-likelihood.
        """
        weights = None if sample_weight is None else np.asarray(sample_weight)
        return float(np.average(self.score_samples(X), weights=weights))

    def sample(
        self,
        n: int = 1,
        do: Mapping[Hashable, Any] | None = None,
        given: Mapping[Hashable, Any] | None = None,
        *,
        random_state: Seed = None,
    ) -> pd.DataFrame:
        """Draw rows from the fitted model, optionally under an intervention or given evidence.

        Interventions follow ``adjacency_``, unsettled directions included. Instruments are
        drawn independently of each other, each from its own frequencies.

        Parameters
        ----------
        n : int, default=1
            The number of rows.
        do : mapping of column to value, default=None
            Columns to cut off from their parents and hold at a value, in the units of ``X``.
            The column of ``interventions`` takes labels instead, and repeats those experiments.
        given : mapping of column to value, default=None
            Columns that are observed at a value, after ``do``. This tells about their causes too.
        random_state : int, Generator or RandomState, default=None
            None uses the estimator's own.

        Returns
        -------
        DataFrame of shape (n, n_features)
            The columns of ``X``, with their labels and units.
        """
        check_is_fitted(self)
        check_scalar(n, "n", Integral, min_val=1)
        if not isinstance(do, Mapping | pd.Series | None):
            raise TypeError(f"do must map columns to values, such as {{'dose': 2}}. Got {do!r}.")
        encoder, do = self._encoder, {} if do is None else dict(do)
        settings = encoder.interventions.expand_settings(do, encoder.variables)
        isolated = set(encoder.nodes).difference(encoder.variables, encoder.variable_of)
        seed = draw_seed(self.random_state if random_state is None else random_state)
        rng = np.random.default_rng(seed)
        fixed = encoder.encode_settings(settings, n, rng)
        seen = read_evidence(given, settings, encoder)
        evidence = encoder.encode_settings(seen, n, rng, "given")
        values = self._network.sample(n, fixed, rng, evidence)
        frame = encoder.inverse_transform(values, rng, are_draws=True)
        for name, value in (settings | seen).items():
            # The trip through the encoding rounds a number, and isolated nodes never made it.
            if name in isolated or frame[name].dtype.kind == "f":
                frame[name] = value if name in isolated else float(value)
        return encoder.interventions.collapse(frame, do)

    def select_edges(self, fdr: float = 0.1) -> pd.DataFrame:
        """Return the settled arrows that can be called at an expected false discovery rate.

        An arrow is false if the edge is absent or points the other way.

        Parameters
        ----------
        fdr : float, default=0.1
            The largest expected share of false arrows, from 0 to 1.

        Returns
        -------
        DataFrame
            Rows of ``edges_``, surest first. The added column ``q_value`` is the expected share
            of false arrows down to each row.
        """
        check_is_fitted(self)
        check_fraction(fdr, "fdr", closed="both")
        settled = self.edges_[self.edges_["directed"]]
        doubt = 1 - settled["probability"] * settled["direction_probability"]
        q_values = doubt.sort_values(kind="stable").expanding().mean()
        return settled.loc[q_values.index].assign(q_value=q_values)[q_values <= fdr]

    def to_networkx(self, *, factors: bool = False) -> "nx.DiGraph":
        """Return the graph of ``adjacency_``, with every node by name.

        Parameters
        ----------
        factors : bool, default=False
            Whether to add a node of the kind "hidden factor" for each, with an edge for each of its
            loadings. Either way, ``graph.graph["factors"]`` maps each factor to its loadings.

        Returns
        -------
        networkx.DiGraph
            Nodes carry their ``kind``, and edges the columns of ``edges_``. An edge whose
            direction is not settled has ``directed=False``. Confounded pairs are no edges:
            ``graph.graph["confounded"]`` lists the rows of ``confounded_`` as tuples.
        """
        import networkx as nx

        check_is_fitted(self)
        graph = nx.DiGraph(confounded=list(self.confounded_.itertuples(index=False, name=None)))
        kinds = zip(self.nodes_, self.kinds_, strict=True)
        graph.add_nodes_from((node, {"kind": kind}) for node, kind in kinds)
        for edge in self.edges_.to_dict("records"):
            graph.add_edge(edge.pop("source"), edge.pop("target"), **edge)
        loadings = {name: own[own != 0].to_dict() for name, own in self.factor_loadings_.items()}
        graph.graph["factors"] = loadings
        for name, own in loadings.items() if factors else ():
            graph.add_node(name, kind="hidden factor")
            for node, loading in own.items():
                graph.add_edge(name, node, effect=loading, directed=True)
        return graph

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "edges_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "density_estimator"
        tags.input_tags.allow_nan = True
        tags.input_tags.categorical = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        return tags
