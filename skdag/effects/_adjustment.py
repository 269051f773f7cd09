"""Regress an outcome on each node of a fitted graph, adjusted for each set of its parents."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable
from sklearn.utils import check_scalar

from skdag._estimators.cells import Cells
from skdag._input import check_names, read_frame
from skdag._input.arguments import columns_of, read_column, read_columns
from skdag._input.frames import unpack
from skdag._input.names import listing
from skdag._model_columns import (
    at_mean_depth,
    categorical_covariates,
    read_nodes,
    redundant_nodes,
    survival_nodes,
)
from skdag.effects._confounded import BackDoors
from skdag.effects._curves import Widener
from skdag.effects._parent_sets import PartlyDirectedGraph
from skdag.effects._variables import (
    Predictor,
    covariate_predictors,
    read_predictors,
    stack,
    typed_predictors,
)


class Adjustments(NamedTuple):
    """What a node's regressions hold besides the node."""

    node: Predictor
    parent_sets: list[list[Predictor]]  # the first is that of the fitted graph
    always: list[Predictor]  # covariates, and instruments that may confound
    is_complete: bool
    errors: list[Predictor]  # of the descendants that share a hidden cause with the node
    instruments: list[Predictor]  # valid, and the node's alone
    significance: float  # at which they contradict the adjusted estimate

    def design(self, number: int) -> np.ndarray:
        """Return the design with one of the parent sets. The node's columns come first."""
        return stack([self.node, *self.parent_sets[number], *self.always])

    def designs(self, number: int) -> list[np.ndarray]:
        """Return the design with the errors, if there are any, and then the one without.

        The errors are estimates, which a regression takes for exact. So an interval spans both.
        """
        plain = self.design(number)
        return [np.vstack([plain, stack(self.errors)]), plain] if self.errors else [plain]

    def without_parents(self, names: Collection[Hashable]) -> "Adjustments":
        """Leave the named nodes out of every parent set."""
        sets = [[parent for parent in own if parent.name not in names] for own in self.parent_sets]
        return self._replace(parent_sets=sets)

    def describe(self, kept: int, n_fitted: int) -> dict[str, Any]:
        """Say which parent set is reported, and how many gave an estimate."""
        return {
            "node": self.node.name,
            "method": "adjustment",
            "parents": tuple(parent.name for parent in self.parent_sets[kept]),
            "n_parent_sets": n_fitted,
            "all_parent_sets": self.is_complete and n_fitted == len(self.parent_sets),
        }


def check_fitted(model: Any) -> None:
    """Refuse anything but a fitted graph."""
    if not hasattr(model, "edges_"):
        raise TypeError(
            f"model must be a fitted graph, got a {type(model).__name__} without edges_. Call "
            "fit first; of a pipeline pass its last step, and of a search its best_estimator_."
        )


def read_model_frame(model: Any, X: Any, outcome: Any = None) -> pd.DataFrame:
    """Read X, which must have the nodes of a fitted model. Reads are freed of their depth."""
    check_fitted(model)
    names = getattr(model, "feature_names_in_", ())
    frame = read_frame(unpack(X, names))
    if frame.columns.equals(pd.RangeIndex(len(names))):  # the fitted table, as an array
        frame = frame.set_axis(names, axis=1)
    frame = survival_nodes(model).with_nodes(frame)
    check_names(model.nodes_, frame.columns.tolist(), "model")
    return at_mean_depth(model, frame, outcome)


class Target(NamedTuple):
    """An outcome's column, and that of its events if it is a censored time."""

    columns: list[pd.DataFrame]
    names: list[Hashable]  # the columns of X and the nodes that these are
    pos_label: Any


def read_target(
    model: Any,
    frame: pd.DataFrame,
    outcome: Any,
    event: Any,
    pos_label: Any,
    source: str = "outcome",
) -> Target:
    """Read an outcome. A survival node, or the time of just one, stands for both its columns."""
    endpoints = survival_nodes(model)
    if event is None and is_hashable(outcome):
        timed = [own for own in endpoints.values() if own.time == outcome]
        if own := endpoints.get(outcome, timed[0] if len(timed) == 1 else None):
            outcome, event = own.time, own.event
    columns = [read_column(outcome, frame, source)]
    columns += [] if event is None else [read_column(event, frame, "event")]
    names = [name for column in columns for name in columns_of(frame, column)]
    for node, own in endpoints.items():
        if names == [own.time, own.event]:
            return Target(columns, [node, *names], own.label if pos_label is None else pos_label)
    return Target(columns, names, pos_label)


def read_background(
    model: Any, frame: pd.DataFrame, covariates: Any, outcomes: Collection[Hashable]
) -> pd.DataFrame:
    """Return the columns that every regression adjusts for: the model's, and the caller's."""
    fitted = list(getattr(model, "covariates_", []))
    check_names(fitted, frame.columns.tolist(), "model")
    if clashes := [name for name in fitted if name in outcomes]:
        raise ValueError(
            f"The outcome {listing(clashes)} is a covariate of the model, so no node can cause it. "
            "Fit the model without it among the covariates."
        )
    given = read_columns(covariates, frame, "covariates")
    repeated = columns_of(frame, given)
    others = [name for name in fitted if name not in repeated]
    # Values that the caller passes may bear the name of one of the model's own.
    given = given.rename(columns=lambda name: f"covariates[{name}]" if name in others else name)
    background = pd.concat([given, frame[others]], axis=1) if others else given
    return background.astype(dict.fromkeys(categorical_covariates(model), "category"))


def with_factors(
    model: Any, frame: pd.DataFrame, background: pd.DataFrame, outcomes: Collection[Hashable]
) -> pd.DataFrame:
    """Add the scores of the model's hidden factors to the columns that are adjusted for.

    Expected scores block a factor's path to an outcome that they know nothing of. If the outcome
    is a node they are partly made of it, and the noise of a typical draw must make up for that.
    A survival node has no part in them.
    """
    if not getattr(model, "n_factors_", 0):
        return background
    values = model._encoder.transform(frame.reindex(columns=Cells(model._encoder).names))[0]
    is_node = not set(outcomes).isdisjoint(model.nodes_[model.kinds_ != "survival"])
    scores = (model._network.typical_scores if is_node else model._network.factor_scores)(values)
    names = [f"scores[{name}]" for name in model.factor_loadings_]
    return pd.concat([background, pd.DataFrame(scores, background.index, names)], axis=1)


def node_adjustments(
    model: Any,
    frame: pd.DataFrame,
    covariates: pd.DataFrame,
    outcomes: Collection[Hashable],
    max_parent_sets: int,
    weights: np.ndarray | None,
) -> Iterator[Adjustments]:
    """Yield the adjustments of each node that is not an outcome."""
    check_scalar(max_parent_sets, "max_parent_sets", Integral, min_val=1)
    graph, instruments = PartlyDirectedGraph(model, outcomes), _confounding_instruments(model)
    valid, back_doors = _valid_instruments(model, frame), BackDoors(model)
    # A two-stage estimate is noisy, so one that is followed by chance would head the ranking.
    significance = min(0.01, 0.05 / max(len(valid), 1))
    groups = [*instruments.values(), *valid.values()]
    snps = list(dict.fromkeys(snp for own in groups for snp in own))
    check_names(snps, frame.columns.tolist(), "model")
    dosages = dict(zip(snps, typed_predictors(frame[snps]), strict=True))
    table, is_categorical = read_nodes(model, frame)
    predictors = read_predictors(table, is_categorical, weights)
    originals = redundant_nodes(model, table, is_categorical)
    background, shared = covariate_predictors(covariates), columns_of(frame, covariates)
    widen = Widener(model)

    for number, node in enumerate(predictors):
        if node.name in outcomes or node.name in survival_nodes(model):
            continue
        if node.name in originals:  # the graph does not say what confounds it
            node = node._replace(fault=f"repeats {listing(originals[node.name], limit=5)}")
        sets, is_complete = graph.parent_sets(number, max_parent_sets)
        always = [other for other in background if other.name not in shared & {node.name}]
        always += [dosages[snp] for snp in instruments[node.name]]
        blockers = back_doors.blockers(number)
        parent_sets = [widen([predictors[v] for v in sorted({*own, *blockers})]) for own in sets]
        errors = [] if node.fault else back_doors.errors(number, predictors)
        own = [dosages[snp] for snp in valid.get(node.name, [])]
        yield Adjustments(node, parent_sets, always, is_complete, errors, own, significance)


def _valid_instruments(model: Any, frame: pd.DataFrame) -> dict[Hashable, list[Hashable]]:
    """Return each gene's instruments that passed their checks, serve no other, and are in X."""
    found, table = defaultdict(list), model.instruments_
    is_valid = table["valid"].astype(bool) & ~table["instrument"].duplicated(keep=False)
    usable = table[is_valid & table["instrument"].isin(frame.columns)]
    for gene, snp in usable[["gene", "instrument"]].itertuples(index=False):
        found[gene].append(snp)
    return found


def _confounding_instruments(model: Any) -> defaultdict[Hashable, list[Hashable]]:
    """Return the instruments that act on each node and may also reach the outcome another way.

    Adjusting for the others would remove no bias, and cost precision.
    """
    found, table = defaultdict(list), model.instruments_
    doubtful = table[table["instrument"].duplicated(keep=False) | ~table["valid"].astype(bool)]
    for gene, snp, other in doubtful[["gene", "instrument", "acts_on"]].itertuples(index=False):
        found[gene].append(snp)
        if not pd.isna(other):
            found[other].append(snp)
    return found
