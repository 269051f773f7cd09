import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from skdag import Knowledge, MixedDAG, SurrogateInterventionDAG
from skdag.datasets import make_mixed_dag
from skdag.neighborhood import NeighborhoodSelector
from skdag.search import HillClimbing, MeekRules, OrderSearch, SequentialAveraging

SEARCHES = [OrderSearch(), HillClimbing(), SequentialAveraging(), MeekRules()]


class Unreachable(NeighborhoodSelector):
    def select(self, data, node, given):
        raise AssertionError("fitting began")


@pytest.fixture
def chain():
    values = np.random.default_rng(0).normal(size=(300, 4)).cumsum(axis=1)
    return pd.DataFrame(values, columns=["age", "dose", "level", "response"])


@pytest.mark.parametrize(
    ("knowledge", "message"),
    [
        (Knowledge(roots=["agee"]), "'agee'.*Did you mean 'age'"),
        (Knowledge(tiers=[["age"], ["weight"]]), "not in X: 'weight'"),
        (Knowledge(roots=["dose"], required=[("age", "dose")]), "'dose' is among the roots"),
        (Knowledge(sinks=["age"], required=[("age", "dose")]), "'age' is among the sinks"),
        (Knowledge(required=[("age", "dose")], forbidden=[("age", "dose")]), "also forbids"),
        (Knowledge(tiers=[["dose"], ["age"]], required=[("age", "dose")]), "later tier"),
        (Knowledge(tiers=[["age"], ["age", "dose"]]), "'age' in tiers 0 and 1"),
        (Knowledge(required=[("age", "age")]), "itself"),
        (Knowledge(required=[("age", "dose"), ("dose", "level"), ("level", "age")]), "cycle"),
        (Knowledge(required=("age", "dose")), "pairs"),
        (Knowledge(forbidden=[{"age", "dose"}]), "pairs"),
    ],
)
def test_bad_knowledge_is_refused_before_fitting(chain, knowledge, message):
    with pytest.raises(ValueError, match=message):
        MixedDAG(selector=Unreachable(), knowledge=knowledge).fit(chain)


def test_unordered_tiers_are_refused(chain):
    with pytest.raises(TypeError, match="earliest first"):
        MixedDAG(knowledge=Knowledge(tiers={"age": 0, "dose": 1})).fit(chain)


def test_an_instrument_may_be_called_a_root_but_not_the_end_of_an_arrow(chain):
    model = SurrogateInterventionDAG({"dose": "age"}, knowledge=Knowledge(roots="age"))
    assert model.fit(chain).nodes_.tolist() == ["dose", "level", "response"]
    with pytest.raises(ValueError, match="instruments 'age'"):
        model.set_params(knowledge__required=[("age", "level")]).fit(chain)


@pytest.mark.parametrize("holes", [0.0, 0.1])
@pytest.mark.parametrize("search", SEARCHES, ids=repr)
def test_knowledge_against_the_truth_holds(search, holes):
    truth = make_mixed_dag(200, 10, 14, random_state=0)
    frame = truth.frame.mask(np.random.default_rng(0).random(truth.frame.shape) < holes)
    graph = nx.from_numpy_array(truth.adjacency, create_using=nx.DiGraph)
    backwards = list(nx.topological_sort(graph))[::-1]
    names = np.array(truth.nodes, dtype=object)[backwards]
    knowledge = Knowledge(
        roots=names[:1],
        sinks=names[-1:],
        tiers=[names[1:4], names[6:9]],
        required=[(names[0], names[5])],
        forbidden=[(names[4], name) for name in names[5:]],
    )
    model = MixedDAG(search=search, knowledge=knowledge).fit(frame)

    forbidden = np.zeros((10, 10), dtype=bool)
    forbidden[:, 0] = forbidden[-1] = forbidden[6:9, 1:4] = forbidden[4, 5:] = True
    for square in model.adjacency_, model.pdag_, model.edge_posteriors_:
        square = square[np.ix_(backwards, backwards)]
        assert not square[forbidden].any()
        assert square[0, 5] == 1
    assert len(model.edges_) > 5
    assert nx.is_directed_acyclic_graph(model.to_networkx())


def test_arrays_take_indices(chain):
    model = MixedDAG(knowledge=Knowledge(roots=[3])).fit(chain.to_numpy())
    assert np.argwhere(model.pdag_).tolist() == [[1, 0], [2, 1], [3, 2]]


def test_a_required_arrow_to_a_constant_is_reported(chain):
    model = MixedDAG(knowledge=Knowledge(required=[("age", "site")]))
    with pytest.warns(UserWarning, match="site") as caught:
        model.fit(chain.assign(site=1))
    assert any("required arrows" in str(warning.message) for warning in caught)
    assert not model.adjacency_[:, -1].any()


def test_knowledge_clones_and_pickles():
    knowledge = Knowledge(roots={"age"}, tiers=[["age"], ["dose"]], required=[("age", "dose")])
    assert clone(knowledge).get_params() == knowledge.get_params()
    assert pickle.loads(pickle.dumps(knowledge)).get_params() == knowledge.get_params()
