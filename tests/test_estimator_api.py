import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdag import BootstrapDAG, Knowledge, MixedDAG, SurrogateInterventionDAG
from skdag.datasets import make_eqtl_dag, make_mixed_dag
from skdag.independence import CITest, PermutationTest
from skdag.neighborhood import LassoSelector, NeighborhoodSelector
from skdag.search import HillClimbing, MeekRules, OrderSearch, SequentialAveraging

SEARCHES = [OrderSearch(), HillClimbing(), SequentialAveraging(), MeekRules()]


def mixed_problem():
    return MixedDAG(), make_mixed_dag(240, 8, 10, random_state=0).frame


def eqtl_problem():
    truth = make_eqtl_dag(240, 8, 10, instrumented_share=0.5, random_state=0)
    return SurrogateInterventionDAG(truth.instruments), truth.frame


def scaled(model, frame, keep_names=True):
    columns = frame.select_dtypes("float").columns[:3].tolist()
    scaler = ColumnTransformer(
        [("scale", StandardScaler(), columns)],
        remainder="passthrough",
        verbose_feature_names_out=not keep_names,
    )
    return Pipeline([("columns", scaler), ("dag", model)]).set_output(transform="pandas")


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [
        MixedDAG(),
        SurrogateInterventionDAG(),
        BootstrapDAG(MixedDAG(search=MeekRules()), n_resamples=2),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("problem", [mixed_problem, eqtl_problem])
def test_clones_and_pickles_give_the_same_model(problem):
    model, frame = problem()
    model.set_params(knowledge=Knowledge(roots=frame.columns[:1].tolist())).fit(frame)
    for copy in clone(model).fit(frame), pickle.loads(pickle.dumps(model)):
        pd.testing.assert_frame_equal(copy.edges_, model.edges_)
        pd.testing.assert_frame_equal(copy.sample(5), model.sample(5))
        assert_array_equal(copy.score_samples(frame), model.score_samples(frame))


@pytest.mark.parametrize("setting", ["alone", "pipeline", "routing"])
@pytest.mark.parametrize("problem", [mixed_problem, eqtl_problem])
def test_grid_search_prefers_the_sensible_settings(problem, setting):
    model, frame = problem()
    prefix = "" if setting == "alone" else "dag__"
    grid = {f"{prefix}selector__lam": [0.9, 0.05], f"{prefix}alpha": [1e-20, 0.05]}
    with config_context(enable_metadata_routing=setting == "routing"):
        estimator = model if setting == "alone" else scaled(model, frame)
        search = GridSearchCV(estimator, grid, cv=2, error_score="raise").fit(frame)
    scores = search.cv_results_["mean_test_score"]
    assert np.isfinite(scores).all()
    assert np.sort(scores)[-1] > np.sort(scores)[-2] + 0.1
    assert set(search.best_params_.values()) == {0.05}
    assert model.selector is None


def test_renamed_columns_are_explained():
    model, frame = eqtl_problem()
    with pytest.raises(ValueError, match="verbose_feature_names_out=False"):
        scaled(model, frame, keep_names=False).fit(frame)


def test_score_takes_weights():
    model, frame = mixed_problem()
    weights = np.arange(len(frame)) < 10
    assert_allclose(model.fit(frame).score(frame, sample_weight=weights), model.score(frame[:10]))


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("alpha", 0, ValueError),
        ("alpha", 5, ValueError),
        ("alpha", np.nan, ValueError),
        ("alpha", "0.05", TypeError),
        ("selector", "lasso", TypeError),
        ("selector", LassoSelector, TypeError),
        ("ci_test", HillClimbing(), TypeError),
        ("knowledge", {"roots": []}, TypeError),
        ("n_jobs", 0, ValueError),
        ("verbose", -1, ValueError),
    ],
)
def test_a_bad_parameter_is_named(name, value, error):
    model, frame = mixed_problem()
    with pytest.raises(error, match=name):
        model.set_params(**{name: value}).fit(frame)


def test_nothing_is_fitted_before_fit():
    model = MixedDAG()
    assert not hasattr(model, "adjacency_")
    for method in model.sample, model.select_edges, model.to_networkx, lambda: model.pdag_:
        with pytest.raises(NotFittedError):
            method()


class Interrupted(MeekRules):
    def search(self, problem):
        raise KeyboardInterrupt


@pytest.mark.parametrize("resample", [False, True])
@pytest.mark.parametrize("was_fitted", [False, True])
def test_a_failed_fit_changes_nothing(resample, was_fitted):
    inner, frame = mixed_problem()
    inner.set_params(search=MeekRules())
    model = BootstrapDAG(inner, n_resamples=2) if resample else inner
    if was_fitted:
        model.fit(frame)
    inner.set_params(search=Interrupted())
    before = dict(vars(model))
    with pytest.raises(KeyboardInterrupt):
        model.fit(frame.iloc[:, :3])
    assert vars(model).keys() == before.keys()
    assert all(getattr(model, name) is value for name, value in before.items())


@pytest.mark.parametrize("model", [MixedDAG(), SurrogateInterventionDAG(), BootstrapDAG()])
def test_the_tags_admit_labels_and_holes(model):
    tags = get_tags(model).input_tags
    assert (tags.categorical, tags.string, tags.allow_nan) == (True, True, True)


def test_the_seed_reaches_the_plug_ins_and_leaves_them_unchanged():
    _, frame = mixed_problem()
    test = PermutationTest()
    model = MixedDAG(selector=LassoSelector(), ci_test=test, search=HillClimbing(), alpha=0.3)
    assert_array_equal(model.fit(frame).edge_posteriors_, clone(model).fit(frame).edge_posteriors_)
    assert test.get_params() == PermutationTest().get_params()


class Nothing(NeighborhoodSelector):
    def select(self, data, node, given):
        return []


class AlwaysIndependent(CITest):
    def p_value(self, data, x, y, given):
        return 1.0


@pytest.mark.parametrize("plug_in", [{"selector": Nothing()}, {"ci_test": AlwaysIndependent()}])
@pytest.mark.parametrize("search", SEARCHES, ids=repr)
def test_a_plug_in_can_empty_the_graph(search, plug_in):
    model, frame = eqtl_problem()
    frame.iloc[:30, 0] = np.nan
    model.set_params(search=search, **plug_in).fit(frame)
    assert model.edges_.empty
    assert not model.skeleton_.any()
    assert model.select_edges(0.5).empty
    assert np.isfinite(model.score(frame))
