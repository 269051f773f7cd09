"""The published configurations where a node is nearly determined by its neighbours."""

import numpy as np
import pytest

from skdag import MixedDAG
from skdag.data import Dataset
from skdag.independence import FisherZTest, PermutationTest
from skdag.neighborhood import LassoSelector, LogPenaltySelector
from skdag.search import HillClimbing, MeekRules, SequentialAveraging


@pytest.mark.parametrize("noise", [1e-2, 1e-3, 1e-5])
@pytest.mark.parametrize(
    ("selector", "ci_test", "search"),
    [
        (LassoSelector(), PermutationTest(), HillClimbing()),
        (LogPenaltySelector(), FisherZTest(), SequentialAveraging()),
        (LogPenaltySelector(), FisherZTest(), MeekRules()),
    ],
    ids=["mdag", "sirdag", "meek"],
)
def test_a_chain_of_near_copies_keeps_its_edges(selector, ci_test, search, noise):
    chain = (np.random.default_rng(0).normal(size=(3000, 7)) * [1, *[noise] * 6]).cumsum(axis=1)
    model = MixedDAG(selector=selector, ci_test=ci_test, search=search, alpha=0.01).fit(chain)
    assert np.argwhere(np.triu(model.skeleton_)).tolist() == [[k, k + 1] for k in range(6)]


@pytest.mark.parametrize("selector", [LassoSelector(), LogPenaltySelector()], ids=repr)
@pytest.mark.parametrize("scale", [0.05, 1e-4])
def test_a_dominant_parent_hides_no_other(selector, scale):
    values = np.random.default_rng(0).normal(size=(500, 30))
    values[:, 3] = values[:, 3] > 0
    values[:, 0] = values[:, 1] + scale * (values[:, 0] + values[:, 2] + 2 * values[:, 3])
    found = selector.select(Dataset(values, np.where(np.arange(30) == 3, 2, 0)), 0, given=())
    assert found == [1, 2, 3]
