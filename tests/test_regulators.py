"""A factor may be the activity of a regulator that is measured with noise."""

import numpy as np
import pandas as pd

from skdag import Knowledge, MixedDAG


def regulon():
    """Column 0 reads what acts on columns 1 to 12. Twenty others are unrelated."""
    rng = np.random.default_rng(0)
    activity, values = rng.normal(size=(400, 1)), rng.normal(size=(400, 33))
    values[:, :13] += activity * [2.2, *rng.uniform(0.5, 1, 12)]
    return pd.DataFrame(values).add_prefix("x")


def test_the_best_reading_of_a_factor_ranks_first_and_gets_no_edge():
    model = MixedDAG().fit(regulon())
    posteriors = model.edge_posteriors_
    assert model.n_factors_ == 1
    assert model.edges_.empty
    assert posteriors[0, 1:13].min() > 0.03
    assert posteriors[0, 1:13].min() > 5 * np.quantile(posteriors[1:13, :13], 0.9)
    assert np.median(posteriors[0, 13:]) < 0.01


def test_a_sink_is_no_regulator():
    model = MixedDAG(knowledge=Knowledge(sinks=["x0"])).fit(regulon())
    assert model.n_factors_ == 1
    assert not model.edge_posteriors_[0].any()
