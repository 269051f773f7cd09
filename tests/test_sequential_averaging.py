from dataclasses import replace
from itertools import product

import networkx as nx
import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import gammaln, softmax

from skdag._graph.constraints import Constraints
from skdag.data import Dataset
from skdag.independence import CITest
from skdag.neighborhood import NeighborhoodSelector
from skdag.search import MeekRules, Problem, SequentialAveraging

PRIORS = ["map", "normal-gamma"]


class Listed(NeighborhoodSelector):
    def __init__(self, edges):
        self.edges = edges

    def select(self, data, node, given):
        return [second for first, second in self.edges if first == node]


class NeverIndependent(CITest):
    def p_value(self, data, x, y, given):
        return 0.0


def simulate(arrows, instrumented, n_rows=200, effect=0.7, seed=0):
    """Return a problem whose skeleton is that of ``arrows``, which run from low to high."""
    rng, n_genes = np.random.default_rng(seed), np.max(arrows) + 1
    genes, snps = rng.normal(size=(n_rows, n_genes)), rng.binomial(2, 0.4, (n_rows, n_genes))
    genes[:, instrumented] += effect * snps[:, instrumented]
    for parent, child in sorted(arrows):
        genes[:, child] += effect * genes[:, parent]
    instruments = [[n_genes + gene] if gene in instrumented else [] for gene in range(n_genes)]
    data = Dataset(np.c_[genes, snps], instruments=instruments)
    return Problem(data, Listed(arrows), NeverIndependent(), 0.01, Constraints.none(n_genes))


def published_score(data, gene, parents, prior):
    y, Z, n = data.column(gene), data.block(*parents, *data.instruments[gene]), data.n_rows
    explained = y @ Z @ np.linalg.solve(Z.T @ Z, Z.T @ y)
    if prior == "map":
        return sm.OLS(y, np.c_[np.ones(n), Z]).fit().llf
    rest = y @ y - n / (n + 1) * explained
    constant = -n / 2 * np.log(np.pi) + gammaln((1 + n) / 2) - gammaln(1 / 2)
    return constant - Z.shape[1] / 2 * np.log(1 + n) - (1 + n) / 2 * np.log(rest + 1)


def enumerated_posteriors(problem, prior):
    data, dags, scores = problem.data, [], []
    for arrows in product(*((edge, edge[::-1]) for edge in problem.selector.edges)):
        dag = nx.DiGraph(arrows)
        if (
            nx.is_directed_acyclic_graph(dag)
            and problem.constraints.allows(*np.array(arrows).T).all()
        ):
            dags.append(nx.to_numpy_array(dag, range(data.n_nodes)))
            scores.append(sum(published_score(data, v, dag.pred[v], prior) for v in dag))
    return np.tensordot(softmax(scores), dags, axes=1)


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("instrumented", [[], [0], [1, 4]], ids=str)
@pytest.mark.parametrize("n_rows", [12, 60])
def test_posteriors_match_the_enumeration_of_all_orientations(prior, instrumented, n_rows):
    problem = simulate([(0, 1), (1, 2), (0, 2), (2, 4), (3, 4)], instrumented, n_rows, effect=0.4)
    found = SequentialAveraging(prior).search(problem).posteriors.toarray()
    np.testing.assert_allclose(found, enumerated_posteriors(problem, prior), atol=0.04)


def test_posteriors_under_constraints_match_the_enumeration():
    problem = simulate([(0, 1), (1, 2), (0, 2), (2, 3)], [0], 40, effect=0.4)
    constraints = replace(
        problem.constraints, required=np.array([[2, 1]]), is_sink=np.arange(4) == 3
    )
    problem = replace(problem, constraints=constraints)
    found = SequentialAveraging().search(problem).posteriors.toarray()
    np.testing.assert_allclose(found, enumerated_posteriors(problem, "map"), atol=0.04)
    assert found[2, 1] == found[2, 3] == 1


@pytest.mark.parametrize("search", [SequentialAveraging(), MeekRules()], ids=repr)
def test_an_edge_is_dropped_if_the_allowed_directions_form_a_cycle(search):
    problem = simulate([(0, 1), (1, 2), (0, 2)], [])
    constraints = replace(problem.constraints, forbidden=np.array([[0, 1], [1, 2], [2, 0]]))
    found = search.search(replace(problem, constraints=constraints))
    assert found.dag.nnz == found.posteriors.nnz == 2
    assert constraints.allows(*found.dag.nonzero()).all()


@pytest.mark.parametrize("prior", PRIORS)
def test_an_instrument_orients_a_categorical_node(prior):
    problem = simulate([(0, 1), (1, 2)], [0], n_rows=2000, effect=1.0)
    values = problem.data.design.T.copy()
    values[:, 2] = np.digitize(values[:, 2], [-0.5, 0.5])
    data = Dataset(values, [0, 0, 3, 0, 0, 0], instruments=problem.data.instruments)
    found = SequentialAveraging(prior).search(replace(problem, data=data))
    assert found.posteriors[0, 1] > 0.99
    assert found.posteriors[1, 2] > 0.99


@pytest.mark.parametrize("n_rows", [343, 20_000])
def test_the_normal_gamma_score_does_not_overflow(n_rows):
    found = SequentialAveraging("normal-gamma").search(simulate([(0, 1), (1, 2)], [0], n_rows))
    np.testing.assert_allclose(found.posteriors.toarray(), np.eye(3, k=1), atol=0.01)


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("instrumented", [[], [2]], ids=str)
def test_a_direction_that_the_data_cannot_identify_gets_its_due_share(prior, instrumented):
    found = SequentialAveraging(prior).search(simulate([(0, 1), (1, 2)], instrumented, 2000))
    assert found.posteriors[0, 1] == pytest.approx(1 / 2 if instrumented else 1 / 3, abs=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_the_two_directions_of_an_edge_sum_to_one(seed):
    arrows = [tuple(sorted(edge)) for edge in nx.gnm_random_graph(12, 25, seed).edges]
    found = SequentialAveraging().search(simulate(arrows, [0, 3, 5, 8], 50, 0.3, seed))
    np.testing.assert_allclose((found.posteriors + found.posteriors.T).data, np.ones(50))
    assert nx.is_directed_acyclic_graph(nx.DiGraph(found.dag))


def test_a_small_component_does_not_limit_a_later_one():
    large = [(gene, gene + 1) for gene in range(2, 16)]
    problem = simulate([(0, 1), *large], [0, *range(2, 17, 2)], n_rows=40)
    together = SequentialAveraging().search(problem).posteriors.toarray()
    alone = SequentialAveraging().search(replace(problem, selector=Listed(large))).posteriors
    np.testing.assert_array_equal(together[2:, 2:], alone.toarray()[2:, 2:])
    assert ((alone.data > 0.01) & (alone.data < 0.99)).any()


def test_the_cutoff_is_a_ratio_of_the_two_directions():
    assert SequentialAveraging(cutoff=3).search(simulate([(0, 1)], [0])).direction_cutoff == 0.75


@pytest.mark.parametrize("bad", [{"prior": "flat"}, {"cutoff": 0.5}])
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        SequentialAveraging(**bad).search(simulate([(0, 1)], [0]))
