import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdag import Knowledge, MixedDAG, SurrogateInterventionDAG
from skdag.preprocessing import MarkovBlanketSelector, Residualizer


@pytest.mark.filterwarnings("ignore::UserWarning")  # the checks' tables are odd on purpose
@parametrize_with_checks([Residualizer(), Residualizer(0), MarkovBlanketSelector()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.fixture
def X():
    rng, n = np.random.default_rng(0), 120
    X = pd.DataFrame({"plate": rng.choice(list("pqr"), n), "age": rng.normal(60, 9, n)})
    X["gene"] = 0.1 * X.age + 2 * (X.plate == "q") + rng.normal(size=n)
    X["status"] = rng.choice(["ill", "well"], n)
    X["snp"] = rng.binomial(2, np.where(X.plate == "p", 0.1, 0.6))
    return X.set_axis(np.arange(n)[::-1])


def test_residuals_of_new_rows_match_a_regression_on_the_training_rows(X):
    X.loc[::7, "gene"] = np.nan
    before, train, test = X.copy(), X[:80], X[80:]
    residualizer = Residualizer(["plate", "age"]).fit(train)
    found = residualizer.transform(test)
    for name in ["gene", "snp"]:
        expected = test[name] - smf.ols(f"{name} ~ plate + age", train).fit().predict(test)
        pd.testing.assert_series_equal(found[name], expected, check_names=False)
    pd.testing.assert_series_equal(found["status"], test["status"])
    assert list(found) == list(residualizer.get_feature_names_out()) == ["gene", "status", "snp"]
    assert residualizer.n_covariates_ == 3
    pd.testing.assert_frame_equal(X, before)


def test_only_the_chosen_columns_change(X):
    found = Residualizer("plate", columns="gene").fit_transform(X)
    pd.testing.assert_frame_equal(found.drop(columns="gene"), X[["age", "status", "snp"]])


@pytest.mark.parametrize(
    "recode",
    [
        lambda X: X.assign(plate=X.plate.map({"p": 1, "q": 2, "r": 3})),
        lambda X: X.assign(age=X.age * 1e6 + 1e9),
        lambda X: X.convert_dtypes(),
        lambda X: X.astype(object),
        pl.from_pandas,
    ],
)
def test_coding_does_not_matter(X, recode):
    found, expected = (Residualizer(["plate", "age"]).fit_transform(own) for own in [recode(X), X])
    assert_allclose(found[["gene", "snp"]], expected[["gene", "snp"]], atol=1e-9)


def test_redundant_covariates_change_nothing(X):
    more = X.assign(months=12 * X.age, flat=1.0, empty=np.nan)
    found = Residualizer(["plate", "age", "months", "flat", "empty"]).fit_transform(more)
    pd.testing.assert_frame_equal(found, Residualizer(["plate", "age"]).fit_transform(X))


def test_missing_covariates_have_an_effect_of_their_own(X):
    X.loc[::5, "plate"], X.loc[::6, "age"] = np.nan, np.nan
    filled = X.assign(unknown=X.age.isna()).fillna({"plate": "none", "age": 0})
    expected = smf.ols("gene ~ plate + age + unknown", filled).fit().resid
    assert_allclose(Residualizer(["plate", "age"]).fit_transform(X).gene, expected, atol=1e-9)


def test_an_unseen_level_gets_the_average_effect(X):
    found = Residualizer("plate").fit(X).transform(X.assign(plate="new"))
    assert_allclose(found.gene, X.gene - X.groupby("plate").gene.mean().mean())


def test_a_column_that_is_explained_in_full_becomes_constant(X):
    found = Residualizer("age").fit_transform(X.assign(flat=0.1, months=12 * X.age))
    assert (found[["flat", "months"]] == 0).all(axis=None)


def test_components_leave_the_genes_but_not_the_genotypes(X):
    rng = np.random.default_rng(1)
    genes = rng.normal(size=(120, 2)) @ rng.normal(size=(2, 50)) + rng.normal(size=(120, 50))
    genes = pd.DataFrame(genes * rng.lognormal(size=50), X.index).add_prefix("g")
    X = X[["plate", "snp"]].join(genes)
    plain = Residualizer("plate").fit_transform(X)
    residualizer = Residualizer("plate", n_components=2).fit(X)
    found = residualizer.transform(X)
    factors = np.linalg.svd(plain[genes.columns] / plain[genes.columns].std())[0][:, :2]
    expected = plain[genes.columns] - factors @ (factors.T @ plain[genes.columns].to_numpy())
    assert_allclose(found[genes.columns], expected, atol=1e-8)
    assert_allclose(found.snp, plain.snp)
    pd.testing.assert_frame_equal(residualizer.transform(X[:1]), found[:1])
    X.iloc[::9, 5] = np.nan
    assert residualizer.fit_transform(X).isna().sum().sum() == X.isna().sum().sum()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"covariates": "plat"}, "Did you mean 'plate'"),
        ({"covariates": "age", "columns": ["age", "gene"]}, "'age' cannot be both"),
        ({"columns": "status"}, "'status'"),
        ({"covariates": "age", "n_components": 1}, "fewer components"),
    ],
)
def test_bad_parameters_are_explained(X, parameters, message):
    with pytest.raises(ValueError, match=message):
        Residualizer(**parameters).fit(X)


@pytest.fixture
def family():
    rng, n = np.random.default_rng(0), 1500
    names = ["grandparent", "parent", "spouse", "child", "grandchild", "stranger"]
    X = pd.DataFrame(rng.normal(size=(n, 6)), columns=names)
    X["snp"] = rng.binomial(2, 0.4, n)
    X["parent"] += X.grandparent
    is_ill = 1.5 * X.parent > rng.logistic(size=n)
    X["child"] += 1.5 * is_ill + X.spouse + X.snp
    X["grandchild"] += X.child
    X.loc[::50, "stranger"] = np.nan
    return X, is_ill.map({True: "ill", False: "well"})


@pytest.mark.parametrize("graph", [None, SurrogateInterventionDAG({"child": "snp"})])
def test_blanket_holds_parents_children_and_their_other_parents(family, graph):
    selector = MarkovBlanketSelector(graph).fit(*family)
    assert list(selector.get_feature_names_out()) == ["parent", "spouse", "child", "snp"]


def test_a_feature_that_repeats_the_target_is_its_whole_blanket(family):
    X, y = family
    with pytest.warns(UserWarning, match="repeats"):
        selector = MarkovBlanketSelector().fit(X.assign(leak=y == "ill"), y)
    assert list(selector.get_feature_names_out()) == ["leak"]


def test_knowledge_can_name_the_target(family):
    graph = MixedDAG(knowledge=Knowledge(required=[("stranger", "disease")]))
    selector = MarkovBlanketSelector(graph, target_name="disease").fit(*family)
    assert "stranger" in selector.get_feature_names_out()
    with pytest.raises(ValueError, match="already has a column 'child'"):
        MarkovBlanketSelector(target_name="child").fit(*family)


def test_selector_can_be_tuned_inside_a_pipeline(family):
    pipeline = make_pipeline(MarkovBlanketSelector(), LogisticRegression())
    grid = {"markovblanketselector__estimator__alpha": [0.01, 0.05]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(*family)
    assert search.best_score_ > 0.8
