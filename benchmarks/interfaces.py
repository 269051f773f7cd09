"""A task for each interface other than a plain default fit, given a number of nodes."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from harness import Task, estimator_for
from sklearn.model_selection import GridSearchCV
from sklearn.utils import Bunch

from skdag import BootstrapDAG, MixedDAG
from skdag.datasets import make_eqtl_dag, make_mixed_dag
from skdag.effects import causal_effect, mediation, survival_effects, total_effects
from skdag.eqtl import cis_instruments
from skdag.independence import FisherZTest, PermutationTest
from skdag.neighborhood import LassoSelector, LogPenaltySelector
from skdag.preprocessing import MarkovBlanketSelector, Residualizer
from skdag.search import FixedGraph, HillClimbing, SequentialAveraging

N_ROWS = 550
SNPS_PER_GENE = 50  # among which cis_instruments chooses


def mixed(n_nodes: int) -> Bunch:
    return make_mixed_dag(N_ROWS, n_nodes, 2 * n_nodes, categorical_share=0.3, random_state=0)


def eqtl(n_nodes: int) -> Bunch:
    return make_eqtl_dag(N_ROWS, n_nodes, 2 * n_nodes, instrumented_share=0.1, random_state=0)


def with_holes(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)


def after_fit(simulate: Callable, use: Callable[[Any, pd.DataFrame], Any]) -> Callable[[int], Task]:
    """Time ``use(model, frame)``, and not the fit before it."""

    def prepare(n_nodes: int) -> Task:
        data = simulate(n_nodes)
        return Task(partial(use, estimator_for(data).fit(data.frame), data.frame))

    return prepare


def on_data(simulate: Callable, use: Callable[[Bunch], Any]) -> Callable[[int], Task]:
    """Time ``use(data)``."""
    return lambda n_nodes: Task(partial(use, simulate(n_nodes)))


def fit(data: Bunch, **params: Any) -> Any:
    return estimator_for(data, **params).fit(data.frame)


def grid_search(data: Bunch) -> GridSearchCV:
    grid = {"selector__lam": [0.05, 0.2], "alpha": [0.01, 0.05]}
    return GridSearchCV(MixedDAG(), grid, cv=3).fit(data.frame)


def rank_by_survival(model: Any, frame: pd.DataFrame) -> pd.DataFrame:
    time = np.random.default_rng(0).exponential(np.exp(-frame.iloc[:, 0]))
    return survival_effects(model, frame, np.minimum(time, 2), time < 2)


def condition(model: Any, frame: pd.DataFrame) -> pd.DataFrame:
    node = model.edges_["target"].iloc[0]
    return model.sample(1000, given={node: frame[node].iloc[0]}, random_state=0)


def estimate_one(model: Any, frame: pd.DataFrame) -> pd.DataFrame:
    exposure, outcome = model.select_edges()[["source", "target"]].iloc[0]
    return causal_effect(model, frame, exposure, outcome)


def fit_own_graph(data: Bunch) -> Any:
    arrows = [(data.nodes[a], data.nodes[b]) for a, b in np.argwhere(data.adjacency)]
    return fit(data, search=FixedGraph(arrows))


def many_levels(n_nodes: int) -> Task:
    """Fit a table in which a tenth of the columns are cut into 40 levels."""
    frame = eqtl(n_nodes).frame.iloc[:, :n_nodes]
    cut = {name: pd.qcut(frame[name], 40) for name in frame.columns[::10]}
    return Task(partial(MixedDAG().fit, frame.assign(**cut)))


def choose_instruments(n_nodes: int) -> Task:
    design = {"instrumented_share": 1, "snps_per_gene": SNPS_PER_GENE, "random_state": 0}
    data = make_eqtl_dag(N_ROWS, n_nodes, **design)
    genes = pd.Series(3_000_000 * np.arange(n_nodes), index=data.nodes)
    snps = pd.Series({snp: genes[gene] for gene, own in data.instruments.items() for snp in own})
    tables = data.frame[genes.index], data.frame[snps.index]
    return Task(partial(cis_instruments, *tables, genes, snps))


def residualize(data: Bunch) -> pd.DataFrame:
    return Residualizer(list(data.nodes[:3]), n_components=2).fit_transform(data.frame)


def select_blanket(data: Bunch) -> MarkovBlanketSelector:
    return MarkovBlanketSelector().fit(data.frame.iloc[:, 1:], data.frame.iloc[:, 0])


def save(display: Any) -> None:
    display.figure_.savefig(io.BytesIO(), format="png")


MDAG = {"selector": LassoSelector(), "ci_test": PermutationTest(), "search": HillClimbing()}
SIRDAG = {
    "selector": LogPenaltySelector(),
    "ci_test": FisherZTest(),
    "search": SequentialAveraging(),
    "alpha": 0.01,
}

# Each has its task, and the number of nodes that counts as large for it.
INTERFACES: dict[str, tuple[Callable[[int], Task], int]] = {
    "score": (after_fit(mixed, lambda model, X: model.score(X)), 200),
    "score-missing": (after_fit(mixed, lambda model, X: model.score(with_holes(X))), 200),
    "sample": (after_fit(mixed, lambda model, X: model.sample(10_000, random_state=0)), 200),
    "sample-given": (after_fit(mixed, condition), 200),
    "predict-node": (after_fit(mixed, lambda model, X: model.predict_node(X, X.columns[0])), 200),
    "impute": (after_fit(mixed, lambda model, X: model.impute(with_holes(X))), 200),
    "select-edges": (after_fit(eqtl, lambda model, X: model.select_edges(0.1)), 764),
    "to-networkx": (after_fit(eqtl, lambda model, X: model.to_networkx()), 764),
    "to-dot": (after_fit(eqtl, lambda model, X: model.to_dot()), 764),
    "plot": (after_fit(eqtl, lambda model, X: save(model.plot())), 764),
    "plot-posteriors": (after_fit(eqtl, lambda model, X: save(model.plot_posteriors())), 764),
    "total-effects": (after_fit(eqtl, lambda model, X: total_effects(model, X, X.columns[0])), 764),
    "causal-effect": (after_fit(eqtl, estimate_one), 764),
    "fixed-graph": (on_data(mixed, fit_own_graph), 200),
    "survival-effects": (after_fit(eqtl, rank_by_survival), 764),
    "mediation": (on_data(eqtl, lambda data: mediation(data.frame, *data.nodes[:2])), 5000),
    "cis-instruments": (choose_instruments, 764),
    "residualizer": (on_data(eqtl, residualize), 5000),
    "markov-blanket": (on_data(mixed, select_blanket), 200),
    "grid-search": (on_data(mixed, grid_search), 100),
    "bootstrap": (on_data(mixed, lambda data: BootstrapDAG(MixedDAG()).fit(data.frame)), 100),
    "published-mdag": (on_data(mixed, partial(fit, **MDAG)), 200),
    "published-sirdag": (on_data(eqtl, partial(fit, **SIRDAG)), 764),
    "missing-cells": (on_data(mixed, lambda data: MixedDAG().fit(with_holes(data.frame))), 200),
    "many-levels": (many_levels, 100),
}
