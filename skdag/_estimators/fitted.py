"""The fitted attributes that all estimators share."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin
from sklearn.utils import InputTags, Tags
from sklearn.utils.validation import check_is_fitted

from skdag._estimators.own_graph import find_objections
from skdag._estimators.parameters import check_fraction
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
from skdag._input import TableEncoder
from skdag._missing import for_predictions, impute
from skdag._network import Mixture
from skdag._plot import PlotMixin
from skdag._table import EncodedTable
from skdag.data import Dataset
from skdag.search import FixedGraph, Structure

if TYPE_CHECKING:
    import networkx as nx


class FittedDAG(CallbackSupportMixin, PredictionMixin, PlotMixin, BaseEstimator):
    """A graph with its probabilities and node models. Square arrays are built on each access."""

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
        completions = for_predictions(imputations)
        self._encoder, self._network = encoder, Mixture(completions, graph, self.n_factors_, pairs)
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
        tags.input_tags = InputTags(allow_nan=True, categorical=True, sparse=True, string=True)
        return tags
