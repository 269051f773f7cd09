"""Tables as they come give the right graph, under both estimators and every search."""

import os
import subprocess
import sys
import warnings
from functools import cache
from io import StringIO

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdag import BootstrapDAG, Knowledge, MixedDAG, SurrogateInterventionDAG
from skdag.search import HillClimbing, MeekRules, OrderSearch, SequentialAveraging

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

N = 200
SEARCHES = [OrderSearch, HillClimbing, SequentialAveraging, MeekRules]
ESTIMATORS = {
    "mixed": MixedDAG,
    "surrogate": lambda **parameters: SurrogateInterventionDAG({"gene": "snp"}, **parameters),
}
each_estimator = pytest.mark.parametrize("kind", ESTIMATORS)
each_search = pytest.mark.parametrize("search", SEARCHES)


def study():
    rng = np.random.default_rng(0)
    snp, site = rng.binomial(2, 0.4, N), rng.integers(0, 3, N)
    gene = snp + rng.normal(size=N)
    protein = 0.8 * gene + np.take([0, 2, -1], site) + rng.normal(size=N)
    ill = protein + rng.logistic(size=N) > 1
    return pd.DataFrame(
        {
            "snp": snp,
            "site": np.take(["north", "south", "west"], site),
            "gene": gene,
            "protein": protein,
            "ill": np.where(ill, "yes", "no"),
            "pain": 1.5 * ill + rng.normal(size=N),
            "noise": rng.normal(size=N),
        }
    )


@pytest.fixture
def frame():
    return study()


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def fit(kind, X, search=OrderSearch, **parameters):
    return ESTIMATORS[kind](search=search(), **parameters).fit(X)


@cache
def plain(kind, search=OrderSearch):
    model = fit(kind, study(), search)
    found = {frozenset(pair) for pair in model.edges_[["source", "target"]].to_numpy()}
    assert found >= {frozenset(("gene", "protein")), frozenset(("ill", "pain"))}
    return model


def assert_same_graph(model, expected, names=None):
    """Compare by name; ``names`` maps the expected nodes to the model's. Others are isolated."""
    positions = [list(model.nodes_).index((names or {}).get(n, n)) for n in expected.nodes_]
    shared = np.ix_(positions, positions)
    assert_array_equal(model.adjacency_[shared], expected.adjacency_)
    assert_array_equal(model.pdag_[shared], expected.pdag_)
    # Rounding can send a chain down another path, which leaves Monte Carlo error.
    assert_allclose(model.edge_posteriors_[shared], expected.edge_posteriors_, atol=0.03)
    assert model.adjacency_.sum() == expected.adjacency_.sum()


def fit_with_warning(kind, X, search=OrderSearch):
    with pytest.warns(UserWarning, match=".") as caught:
        model = fit(kind, X, search)
    (warning,) = caught
    assert warning.filename == __file__
    return model, str(warning.message)


CONTAINERS = {
    "category": lambda X: X.astype({"site": "category", "ill": "category"}),
    "ordered": lambda X: X.assign(snp=pd.Categorical(X.snp, ordered=True)),
    "boolean": lambda X: X.assign(ill=X.ill == "yes"),
    "nullable": lambda X: X.convert_dtypes(),
    "arrow": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
    "float32": lambda X: X.astype(dict.fromkeys(["gene", "protein", "pain"], "float32")),
    "stray spaces": lambda X: X.assign(ill=X.ill + np.resize(["", " ", "\xa0\t", "\u200b"], N)),
}


@each_estimator
@pytest.mark.parametrize("container", CONTAINERS)
def test_a_container_gives_the_graph_of_the_plain_frame(frame, kind, container):
    X = CONTAINERS[container](frame)
    model = fit(kind, X)
    assert_same_graph(model, plain(kind))
    assert model.score(X) == pytest.approx(plain(kind).score(frame), abs=1e-3)


@pytest.mark.parametrize("names", [[60, 50, 40, 30, 20, 10, 0], list("基因é Ж🧬ß")])
def test_columns_may_have_any_names(frame, names):
    renamed = dict(zip(frame, names, strict=True))
    X = frame.rename(columns=renamed)
    assert_same_graph(MixedDAG().fit(X), plain("mixed"), renamed)
    assert_same_graph(
        SurrogateInterventionDAG({names[2]: names[0]}).fit(X), plain("surrogate"), renamed
    )


def test_a_read_only_array_gives_the_graph_of_the_frame(frame):
    X = frame.assign(site=frame.site.factorize(sort=True)[0], ill=frame.ill == "yes").to_numpy(
        float
    )
    X.setflags(write=False)
    indices = {name: k for k, name in enumerate(frame)}
    assert_same_graph(MixedDAG().fit(X), plain("mixed"), indices)
    assert_same_graph(SurrogateInterventionDAG({2: 0}).fit(X), plain("surrogate"), indices)


@each_estimator
@each_search
def test_order_units_and_labels_do_not_matter(frame, kind, search):
    X = frame.iloc[:, ::-1].assign(
        gene=frame.gene * 1e-6,
        protein=frame.protein + 1e6,
        pain=5 - 100 * frame.pain,
        site=frame.site.map({"north": "c", "south": "a", "west": "b"}),
        ill=frame.ill.map({"yes": 1, "no": 2}),
    )
    assert_same_graph(fit(kind, X, search), plain(kind, search))


def test_the_hash_seed_does_not_matter(frame, tmp_path):
    frame.to_pickle(tmp_path / "study.pickle")
    script = (
        "import pandas, skdag; X = pandas.read_pickle('study.pickle');"
        "print(skdag.SurrogateInterventionDAG({'gene': {'snp'}}).fit(X).edges_.to_csv(), end='')"
    )
    environment = os.environ | {"PYTHONHASHSEED": "12345"}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert output.decode().split() == plain("surrogate").edges_.to_csv().split()


@each_estimator
@each_search
def test_columns_without_information_are_isolated(frame, kind, search):
    useless = {
        "Unnamed: 0": np.arange(N),
        "patient": [f"P{k}" for k in range(N)],
        "unit": "mg",
        "dose": 0.3,
        "notes": np.nan,
    }
    X = frame.assign(**useless)
    model, message = fit_with_warning(kind, X, search)
    assert all(repr(name) in message and name in model.nodes_ for name in useless)
    assert_same_graph(model, plain(kind, search))
    assert model.score(X.assign(dose=1.0)) == pytest.approx(plain(kind, search).score(frame))
    assert list(model.sample(3)) == list(X)


@each_estimator
@each_search
def test_redundant_columns_are_isolated(frame, kind, search):
    repeats = {
        "copy": frame.protein,
        "multiple": (32 - 1.8 * frame.gene).astype("float32"),
        "curved": np.exp(frame.pain),
        "code": frame.site.map({"north": 7, "south": 1, "west": 4}),
        "well": frame.ill == "no",
    }
    model, message = fit_with_warning(kind, frame.assign(**repeats), search)
    assert all(f"{name!r} repeats {cells.name!r}" in message for name, cells in repeats.items())
    assert_same_graph(model, plain(kind, search))


@each_estimator
@each_search
def test_a_full_one_hot_block_is_one_variable(frame, kind, search):
    X = pd.get_dummies(frame, columns=["site"])
    model, message = fit_with_warning(kind, X, search)
    assert all(name in message for name in X.filter(like="site"))
    assert_same_graph(model, plain(kind, search), {"site": "site_north"})


@each_estimator
def test_a_one_hot_block_yields_to_the_column_that_it_encodes(frame, kind):
    model, message = fit_with_warning(kind, pd.get_dummies(frame.site).join(frame))
    assert "'north' repeats 'site'" in message
    assert_same_graph(model, plain(kind))


@each_search
@pytest.mark.parametrize("gene", ["gene", "noise"])
def test_identical_instruments_act_as_one(frame, search, gene):
    def instruments(twin):
        return pd.DataFrame({"gene": ["gene", gene], "snp": ["snp", twin]})

    model = SurrogateInterventionDAG(instruments("twin"), search=search())
    with pytest.warns(UserWarning, match="'twin' repeats 'snp'"):
        model.fit(frame.assign(twin=2 - frame.snp))
    shared = SurrogateInterventionDAG(instruments("snp"), search=search()).fit(frame)
    assert_same_graph(model, shared)
    assert set(model.instruments_.instrument) == {"snp", "twin"}


@each_estimator
@each_search
def test_rare_and_unseen_levels_score_finitely(frame, kind, search):
    frame.loc[0, "site"] = "east"
    model = fit(kind, frame, search)
    new = frame.head(3).assign(site=["east", "abroad", "north"], ill=["yes", "no", "unsure"])
    assert np.isfinite(model.score_samples(new)).all()


@each_estimator
def test_a_fold_or_resample_may_lose_a_level_or_all_variance(frame, kind):
    X = frame.assign(carrier=frame.index == 0, snp=frame.snp * (frame.index < 20))
    X.loc[1, "site"] = "east"
    model = ESTIMATORS[kind]()
    with pytest.warns(UserWarning, match=r"'snp' \(constant\), 'carrier' \(constant\)"):
        scores = cross_val_score(model, X, cv=KFold(3), error_score="raise")
    assert np.isfinite(scores).all()
    assert np.isfinite(BootstrapDAG(model, n_resamples=4).fit(X).score(X))


@each_estimator
def test_labels_that_differ_in_case_stay_apart(frame, kind):
    genotypes = frame.assign(site=frame.site.map({"north": "AA", "south": "Aa", "west": "aa"}))
    assert_same_graph(fit(kind, genotypes), plain(kind))
    slip = frame.assign(site=frame.site.map({"north": "yes", "south": "Yes", "west": "no"}))
    model, message = fit_with_warning(kind, slip)
    assert "'site' has labels that differ only in case: 'Yes', 'yes'" in message
    assert_same_graph(model, plain(kind))


def with_cell(frame, value):
    return frame.assign(pain=[value, *frame.pain[1:]])


REFUSED = {
    "decimal comma": (
        lambda X: X.assign(pain=[f"{k % 40},5" for k in range(N)]),
        r"'pain'.*'0,5'.*decimal=",
    ),
    "detection limit": (lambda X: with_cell(X, "<0.01"), r"'pain'.*'<0\.01'.*pd\.to_numeric"),
    "stray word": (lambda X: with_cell(X, "lost").astype(str), r"'pain'.*'lost'.*na_values="),
    "dates": (
        lambda X: X.assign(seen=pd.date_range("2020-01-01", periods=N)),
        r"'seen'.*2020-01-01.*Convert it to a number",
    ),
    "infinity": (lambda X: with_cell(X, -np.inf), r"'pain'.*-inf.*Replace it"),
    "duplicate names": (
        lambda X: X.rename(columns={"noise": "pain"}),
        r"duplicate.*'pain'.*Rename",
    ),
    "wrong separator": (
        lambda X: pd.read_csv(StringIO(X.to_csv(sep=";", decimal=",", index=False))),
        r"single column.*'snp;site;.*sep=';'",
    ),
    "too few rows": (lambda X: X.head(4), r"4 sample.*at least 5"),
    "nothing varies": (lambda X: X.iloc[[0] * 10], r"no column.*'gene' \(constant\)"),
    "too many levels": (
        lambda X: pd.concat([X, X]).assign(town=[f"t{k % 101}" for k in range(2 * N)]),
        r"'town' has 101 levels.*limit is 100",
    ),
    "too many columns": (lambda X: np.zeros((10, 30_001)), r"30,001 encoded columns"),
}


@each_estimator
@pytest.mark.parametrize("fault", REFUSED)
def test_a_refusal_names_the_column_the_value_and_the_fix(frame, kind, fault):
    spoil, message = REFUSED[fault]
    with pytest.raises((ValueError, TypeError), match=message):
        fit(kind, spoil(frame))


def test_levels_count_toward_the_limit_on_columns(rng):
    codes = rng.permuted(np.tile(np.arange(300) % 100, (310, 1)), axis=1).T
    with pytest.raises(ValueError, match="30,690 encoded columns"):
        MixedDAG(categorical_features=range(310)).fit(codes)


@each_estimator
@pytest.mark.parametrize("value", ["<0.01", np.inf])
def test_score_refuses_what_fit_refuses(frame, kind, value):
    with pytest.raises(ValueError, match=f"'pain'.*{value}"):
        plain(kind).score(with_cell(frame, value))


@each_estimator
def test_a_few_codes_are_categories_and_more_are_pointed_out(frame, kind, rng):
    assert_same_graph(fit(kind, frame.assign(site=frame.site.factorize(sort=True)[0])), plain(kind))
    X = frame.assign(ward=rng.integers(0, 16, N), visits=rng.poisson(3, N))
    _, message = fit_with_warning(kind, X)
    assert "'ward'" in message
    assert "'visits'" not in message  # which is a count
    model = fit(kind, X, categorical_features=["ward"])
    assert list(model.kinds_[-2:]) == ["categorical", "count"]


def genes(cells, rng):
    return (
        pd.DataFrame(cells)
        .add_prefix("g")
        .rename(columns={"g0": "gene"})
        .assign(snp=rng.binomial(2, 0.4, len(cells)))
    )


@each_estimator
@each_search
@pytest.mark.parametrize("noise", [1, 1e-4])
def test_wide_and_nearly_collinear_tables_give_finite_results(rng, kind, search, noise):
    cells = rng.normal(size=(24, 30))
    cells[:, 1:4] = cells[:, [0]] + cells[:, 4:7] + noise * cells[:, 1:4]
    cells[:, 7] = cells[:, 8] + noise * cells[:, 7]
    X = genes(cells, rng)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*chains")
        model = fit(kind, X.head(20), search)
    assert np.isfinite(model.edge_posteriors_).all()
    assert np.isfinite(model.score_samples(X)).all()


@each_estimator
@pytest.mark.parametrize("search", [OrderSearch, HillClimbing])
@pytest.mark.parametrize("fault", ["skew", "outlying row", "outlying rows", "outlying genotypes"])
def test_skew_and_an_outlying_row_invent_no_edges(rng, kind, search, fault):
    clean = rng.normal(size=(60, 40))
    if fault == "outlying genotypes":
        clean[:, 10:20] = rng.binomial(2, 0.5, (60, 10))
    cells = np.exp(2 * clean) if fault == "skew" else clean.copy()
    if fault != "skew":
        cells[: 3 if fault == "outlying rows" else 1, 5:20] = 15
    n_edges, by_chance = (
        len(fit(kind, genes(x, np.random.default_rng(0)), search).edges_) for x in (cells, clean)
    )
    assert n_edges <= 1.25 * by_chance + 1


@pytest.mark.parametrize(
    "model",
    [MixedDAG(knowledge=Knowledge(roots=["snp"])), SurrogateInterventionDAG({"gene": "snp"})],
)
@pytest.mark.parametrize("output", ["default", "pandas"])
def test_names_lost_upstream_are_explained(frame, model, output):
    scale = ColumnTransformer([("scale", StandardScaler(), ["gene"])], remainder="passthrough")
    with pytest.raises(ValueError, match=r"upstream.*renamed.*verbose_feature_names_out=False"):
        make_pipeline(scale.set_output(transform=output), model).fit(frame)


@each_estimator
@pytest.mark.parametrize("search", [OrderSearch, HillClimbing])
def test_mostly_zero_columns_invent_no_edges_and_keep_a_real_one(rng, kind, search):
    cells = rng.lognormal(size=(120, 60)) * (rng.random((120, 60)) < 0.12)
    cells[:, 2] = cells[:, 1] * rng.lognormal(size=120)
    X = genes(cells, rng)
    model = fit(kind, X, search)
    pairs = [set(pair) for pair in model.edges_[["source", "target"]].to_numpy()]
    assert {"g1", "g2"} in pairs
    by_chance = len(fit(kind, genes(rng.normal(size=cells.shape), rng), search).edges_)
    assert len(pairs) <= 1.5 * by_chance + 3
    assert_same_graph(fit(kind, X.assign(g1=3 - 2 * X.g1).iloc[:, ::-1], search), model)


def test_an_effect_is_measured_against_the_controls(frame):
    model = MixedDAG().fit(frame.assign(ill=frame.ill.map({"yes": "case", "no": "control"})))
    assert model.to_networkx().to_undirected().edges["ill", "pain"]["effect"] > 0


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize("resample", [False, True])
def test_many_searches_in_one_fit_warn_of_their_chains_once(frame, rng, resample, n_jobs):
    model = MixedDAG(search=OrderSearch(n_sweeps=5, min_agreement=1))
    model = BootstrapDAG(model, n_resamples=3) if resample else model
    with pytest.warns(ConvergenceWarning) as caught:
        model.set_params(n_jobs=n_jobs).fit(frame.mask(rng.random(frame.shape) < 0.1))
    assert [warning.filename for warning in caught] == [__file__]
