"""Totals, one-hot blocks, codes for missing cells, and tables that are laid out wrongly."""

import warnings
from io import StringIO

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.utils import get_tags

from skdag import Knowledge, MixedDAG, SurrogateInterventionDAG
from skdag._input import TableEncoder
from skdag._knowledge import Rules
from skdag.effects import total_effects
from skdag.eqtl import cis_instruments
from skdag.preprocessing import MarkovBlanketSelector, Residualizer

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
N = 400


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def X(rng):
    """z -> a -> b -> c -> w, and two columns of noise."""
    frame = pd.DataFrame(rng.normal(size=(N, 7)), columns=list("zabcwuv"))
    for cause, effect in zip("zabc", "abcw", strict=True):
        frame[effect] += 0.7 * frame[cause]
    return frame


def encode(X, **parameters):
    encoder = TableEncoder(**parameters)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return encoder, encoder.fit_transform(X)


def fit(X, message, **parameters):
    with pytest.warns(UserWarning, match=message):
        return MixedDAG(**parameters).fit(X)


# Linear combinations

FORMULAS = {
    "a + b + c": "abc",
    "(a + b + c + u) / 4": "abcu",
    "a + b": "ab",
    "b - a": "ab",
    "a - u - v": "auv",
    "100 - u - v": "uv",
    "1.8 * a + 32": "a",
}
SAVED = {
    "in full": lambda X, rng: X,
    "1 decimal": lambda X, rng: (3 * X).round(1),
    "3 decimals": lambda X, rng: X.round(3),
    "5 digits": lambda X, rng: X.map(lambda cell: float(f"{cell:.5g}")),
    "float32": lambda X, rng: X.astype("float32"),
    "whole": lambda X, rng: (20 * X).round(),
    "with gaps": lambda X, rng: X.round(2).mask(rng.random(X.shape) < 0.3),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("formula", FORMULAS)
def test_a_computed_column_is_left_out(X, rng, formula, saved):
    encoder, _ = encode(SAVED[saved](X.assign(t=X.eval(formula)), rng))
    assert encoder.sources == {"t": list(FORMULAS[formula])}


def test_a_total_changes_neither_graph_nor_score_and_is_sampled_as_a_total(X):
    plain, wider = MixedDAG().fit(X.round(2)), X.assign(t=X.a + X.b + X.c).round(2).iloc[:, ::-1]
    model = fit(wider, "'t' follows from 'c', 'b', 'a'")
    assert_frame_equal(model.edges_, plain.edges_)
    assert model.score(wider) == pytest.approx(plain.score(X.round(2)))
    drawn = model.sample(20, do={"b": 5})
    assert_allclose(drawn.t, drawn.a + 5 + drawn.c)
    assert total_effects(model, wider, "w").failure["t"].startswith("repeats")


@pytest.mark.parametrize("order", [1, -1])
def test_totals_may_overlap_and_nest(X, rng, order):
    wider = X.eval("s = a + b + c").eval("t = c + u + v").eval("grand = s + t + w").round(2)
    encoder, values = encode(wider.iloc[:, ::order])
    assert set(encoder.variables) == set(X)
    drawn = encoder.inverse_transform(values, rng)
    assert_allclose(drawn.grand, drawn.eval("a + b + 2 * c + u + v + w"), atol=1e-9)


def test_sampled_shares_add_up(rng):
    encoder, values = encode(pd.DataFrame(100 * rng.dirichlet([2, 3, 4, 5], N)).round(1))
    assert len(encoder.variables) == 3
    assert_allclose(encoder.inverse_transform(values, rng).sum(axis=1), 100)


def test_no_share_is_called_the_cause_of_another(rng):
    edges = fit(rng.dirichlet([10, 8, 1, 1, 0.5, 3], 500), "follows from").edges_
    assert len(edges) > 1
    assert not edges.directed.any()


@pytest.mark.parametrize("n_shares", [3, 4, 7])
def test_a_share_that_has_an_effect_is_kept(rng, n_shares):
    shares = rng.dirichlet([3] * n_shares, N)
    encoder, _ = encode(np.c_[shares, 10 * shares[:, -1] + rng.normal(size=N)])
    assert len(encoder.sources) == 1
    assert n_shares - 1 in encoder.variables


@pytest.mark.parametrize("shape", [(80, 1200), (N, 100)])
def test_a_total_is_found_among_many_columns(rng, shape):
    cells = rng.normal(size=shape)
    encoder, _ = encode(np.column_stack([cells, cells[:, [3, 50, 70]].sum(axis=1)]).round(2))
    assert encoder.sources == {shape[1]: [3, 50, 70]}


def test_a_column_that_is_said_to_be_a_cause_is_kept(X):
    encoder, _ = encode(X.eval("t = a + b + c"), causes=["t"])
    assert "t" in encoder.variables
    assert len(encoder.sources) == 1


@pytest.mark.parametrize(("noise", "decimals"), [(1e-6, 15), (0.01, 3), (0.1, 1)])
def test_a_close_measurement_is_no_combination(X, rng, noise, decimals):
    assert not encode(X.assign(t=X.a + X.u + rng.normal(0, noise, N)).round(decimals))[0].sources


def test_noise_does_not_pass_for_the_rounding_of_counts(rng):
    counts = rng.poisson(30, (N, 2))
    assert not encode(np.c_[counts, counts.sum(axis=1) + rng.normal(0, 0.2, N)])[0].sources


@pytest.mark.parametrize("shape", [(20, 100), (40, 29), (60, 60)])
def test_few_rows_make_no_combination(rng, shape):
    cells = (rng.normal(size=shape) + 3 * rng.normal(size=(shape[0], 1))).round(1)
    assert not encode(cells)[0].sources
    assert not encode(np.tile(cells[:6, :5], (10, 1)), categorical_features=[])[0].sources


def test_the_blanket_of_a_total_or_of_its_part_is_the_rest_of_the_sum(X):
    total = X.a + X.b + X.u
    with pytest.warns(UserWarning, match="follows from"):
        of_total = MarkovBlanketSelector().fit(X, total)
    with pytest.warns(UserWarning, match="follows from"):
        of_part = MarkovBlanketSelector().fit(X.drop(columns="u").assign(t=total), X.u)
    assert list(of_total.get_feature_names_out()) == ["a", "b", "u"]
    assert list(of_part.get_feature_names_out()) == ["a", "b", "t"]


# One-hot blocks


@pytest.fixture
def grouped(rng):
    group, site = rng.integers(0, 4, N), rng.integers(0, 5, N)
    x = np.take([0, 1, 2, -1], group) + rng.normal(size=N)
    y = np.take([0, 0, 2, 1], group) + site % 2 + x + rng.normal(size=N)
    return pd.DataFrame({"g": np.take(list("pqrs"), group), "h": site.astype(str), "x": x, "y": y})


@pytest.mark.parametrize(("dtype", "drop_first"), [(int, False), (float, True), (bool, False)])
def test_a_block_is_the_column_that_it_came_from(grouped, dtype, drop_first):
    dummies = pd.get_dummies(grouped, dtype=dtype, drop_first=drop_first)
    model, plain = fit(dummies, "one-hot"), MixedDAG().fit(grouped)
    heads = {name: dummies.filter(like=f"{name}_").columns[0] for name in "gh"}
    assert list(model.nodes_) == list(dummies)
    assert_frame_equal(model.edges_, plain.edges_.replace(heads))
    assert_allclose(model.score_samples(dummies[:9]), plain.score_samples(grouped[:9]))
    expected = pd.get_dummies(plain.sample(200), dtype=dtype, drop_first=drop_first)
    assert_frame_equal(model.sample(200), expected)

    effects, expected = total_effects(model, dummies, "y"), total_effects(plain, grouped, "y")
    assert effects.effect["x"] == pytest.approx(expected.effect["x"])
    assert_allclose(effects.effect[heads["g"]], expected.effect["g"])
    assert set(effects.level[heads["g"]]) == {"g_q", "g_r", "g_s"}


def test_a_block_survives_gaps_and_unlabelled_rows(grouped, rng):
    dummies = pd.get_dummies(grouped.g.mask(grouped.index < 5), dtype=float)
    for cells in dummies, dummies.mask(rng.random(dummies.shape) < 0.1):
        assert encode(cells.assign(x=grouped.x))[0].variable_of == dict.fromkeys("pqrs", "p")


def test_knowledge_of_one_level_holds_for_the_variable(grouped):
    dummies = pd.get_dummies(grouped)
    knowledge = Knowledge(roots=["g_s"], required=[("g_r", "y")], forbidden=[("h_1", "h_2")])
    edges = fit(dummies, "'g_r' stands for", knowledge=knowledge).edges_
    assert set(edges.query("source == 'g_r' and evidence == 'knowledge'").target) == {"x", "y"}
    with pytest.raises(ValueError, match="whole block"):
        fit(dummies, "one-hot", knowledge=Knowledge(tiers=[["g_p"], ["g_q"]]))


def test_setting_indicators_chooses_among_the_levels(grouped):
    dummies = pd.get_dummies(grouped.assign(y=grouped.y.mask(grouped.index < 9)))
    model = fit(dummies, "one-hot", knowledge=Knowledge(roots=["g_p"]))
    for settings, levels in [({"g_r": True}, {"g_r"}), ({"g_p": 0, "g_s": 0}, {"g_q", "g_r"})]:
        drawn = model.sample(N, do=settings)
        assert set(drawn.filter(like="g_").idxmax(axis=1)) == levels
        assert drawn.x[drawn.g_r].mean() == pytest.approx(2, abs=0.4)
    with pytest.raises(ValueError, match="no level"):
        model.sample(do={"g_p": 1, "g_q": 1})


def test_exclusive_pairs_and_separate_treatments_stay_apart(grouped):
    dummies = pd.get_dummies(grouped.g, drop_first=True)
    assert len(encode(dummies, causes="qrs")[0].variables) == 3
    with pytest.warns(UserWarning, match="never on together: 'q' and 'r'"):
        assert TableEncoder().fit_transform(dummies[["q", "r"]]).shape[1] == 2


def test_a_block_is_selected_whole(grouped):
    with pytest.warns(UserWarning, match="one-hot"):
        selector = MarkovBlanketSelector().fit(pd.get_dummies(grouped[["g", "h"]]), grouped.x)
    assert list(selector.get_feature_names_out()) == ["g_p", "g_q", "g_r", "g_s"]


# Codes for missing cells

CELLS = {
    "normal": lambda rng: rng.normal(50, 10, N).round(1),
    "standard": lambda rng: rng.normal(size=N),
    "wide": lambda rng: rng.normal(0, 2000, N),
    "income": lambda rng: rng.lognormal(10, 1, N).round(),
    "rating": lambda rng: rng.integers(1, 6, N),
    "binary": lambda rng: rng.integers(0, 2, N),
    "genotype": lambda rng: rng.binomial(2, 0.3, N),
    "count": lambda rng: rng.poisson(2, N),
    "score": lambda rng: rng.integers(0, 99, N),
    "price": lambda rng: rng.choice([9, 19, 49], N),
}


def with_code(kind, codes, n_cells, rng):
    clean = pd.DataFrame({"p": CELLS[kind](rng), "q": rng.normal(size=N)}, dtype=float)
    coded = clean.copy()
    coded.iloc[:n_cells, 0], clean.iloc[:n_cells, 0] = np.resize(codes, n_cells), np.nan
    return coded, clean


@pytest.mark.parametrize(
    ("kind", "codes", "n_cells"),
    [
        *(("normal", code, n) for code in (-999, 9999, -99, 999, -9999, -99.9) for n in (1, 250)),
        ("normal", -1, 20),
        ("normal", [-999, 9999], 20),
        ("normal", [997, 998, 999], 30),
        ("standard", -99, 1),
        ("standard", 99, 1),
        ("standard", -9, 20),
        ("wide", -999, 20),
        ("income", -99, 1),
        ("rating", [-9, -8], 20),
        ("rating", 99, 20),
        ("binary", -9, 20),
        ("genotype", -1, 20),
        ("genotype", -127, 1),
    ],
)
def test_a_code_is_a_missing_cell(rng, kind, codes, n_cells):
    coded, clean = with_code(kind, codes, n_cells, rng)
    before, encoder = coded.copy(), TableEncoder()
    with pytest.warns(UserWarning, match=f"{np.ravel(codes)[0]} in 'p'"):
        values = encoder.fit_transform(coded)
    assert_array_equal(values, encode(clean)[1])
    assert_array_equal(encoder.transform(coded[:1])[0], encoder.transform(clean[:1])[0])
    assert_frame_equal(coded, before)


@pytest.mark.parametrize(
    ("kind", "value", "n_cells"),
    [
        ("normal", 0, 200),
        ("binary", -1, 40),
        ("count", -1, 20),
        ("score", 99, 40),
        ("price", 99, 40),
        ("income", 9999, 40),
        ("wide", -999, 1),
        ("genotype", -1, 100),
    ],
)
def test_a_real_value_is_no_code(rng, kind, value, n_cells):
    assert not np.isnan(encode(with_code(kind, value, n_cells, rng)[0])[1]).any()


def test_a_code_that_first_appears_in_new_rows_is_not_scored(X):
    model, gaps = MixedDAG().fit(X), X[:5].mask(np.eye(5, 7, dtype=bool))
    with pytest.warns(UserWarning, match="-999 in 'z', 'a'"):
        assert_array_equal(model.score_samples(gaps.fillna(-999)), model.score_samples(gaps))


def test_effects_and_residuals_skip_codes(X, rng):
    gaps = X.mask(rng.random(X.shape) < 0.03)
    model = fit(gaps.fillna(9999), "9999")
    with pytest.warns(UserWarning, match="9999 in 'w'"):
        effects = total_effects(model, gaps.fillna(9999), "w")
    assert_frame_equal(effects, total_effects(model, gaps, "w"))
    with pytest.warns(UserWarning, match="9999"):
        residuals = Residualizer("z").fit_transform(gaps.fillna(9999))
    assert_frame_equal(residuals, Residualizer("z").fit_transform(gaps))


@pytest.fixture
def eqtl(rng):
    snps = pd.DataFrame(rng.binomial(2, 0.3, (N, 4)).clip(0, [2, 2, 2, 1])).add_prefix("s")
    return pd.DataFrame(snps.to_numpy() + rng.normal(size=(N, 4))).add_prefix("g"), snps


def places(table, chromosomes=(1, 2, 3, 4)):
    return pd.DataFrame({"chromosome": list(chromosomes), "position": 1e6}, index=table.columns)


@pytest.mark.parametrize("code", [-9, -1, -127, 9, "./.", ".|."])
def test_no_calls_are_missing(eqtl, rng, code):
    genes, snps = eqtl
    gaps = snps.mask(rng.random(snps.shape) < 0.2)
    calls = gaps.replace({0: "0/0", 1: "0|1", 2: "1/1"}) if isinstance(code, str) else gaps
    coded, instruments = calls.fillna(code), dict(zip(genes, snps, strict=True))
    with pytest.warns(UserWarning, match=f"{code!r} in 's0', 's1', 's2', 's3'"):
        found = cis_instruments(genes, coded, places(genes), places(snps))
    assert_frame_equal(found, cis_instruments(genes, gaps, places(genes), places(snps)))
    encoder, values = encode(genes.join(coded), instruments=instruments)
    assert_array_equal(values, encode(genes.join(gaps), instruments=instruments)[1])
    assert_array_equal(np.isnan(encoder.transform(genes.join(coded))[0]), np.isnan(values))


def test_a_residualizer_finds_no_calls_among_unnamed_genotypes(eqtl, rng):
    clean = pd.concat(eqtl, axis=1)
    gaps = clean.mask((rng.random(clean.shape) < 0.05) & clean.columns.str.startswith("s"))
    for training in clean.drop(columns="s3"), gaps:
        new = gaps[training.columns]
        with pytest.warns(UserWarning, match="-1 in 's0', 's1', 's2'"):
            found = Residualizer("g0").fit(training.fillna(-1)).transform(new.fillna(-1))
        assert_frame_equal(found, Residualizer("g0").fit(training).transform(new))


def test_genotypes_may_be_centred_on_the_heterozygote(eqtl):
    genes, snps = eqtl
    found = [cis_instruments(genes, own, places(genes), places(snps)) for own in (snps, snps - 1)]
    assert_frame_equal(*found)


@pytest.mark.parametrize(
    ("of_genes", "of_snps"),
    [
        (["chr1", "chrX", "chrY", "chrM"], [1, 23, 24, 26]),
        ([1, 23, 24, 22], ["01", "X", "Y", "22"]),
        ([1, 2, 23, 24], [1, 2, 23, 24]),
    ],
)
def test_sex_chromosomes_may_be_numbered(eqtl, of_genes, of_snps):
    genes, snps = eqtl
    found = cis_instruments(genes, snps, places(genes, of_genes), places(snps, of_snps))
    assert len(found) == 4


def test_an_autosome_23_is_not_x(eqtl):
    genes, snps = eqtl
    of_cattle = places(genes, [1, "X", 24, 29]), places(snps, [1, 23, 24, 29])
    with pytest.warns(UserWarning, match="genes lie on chromosomes 'X', and only SNPs on '23'"):
        assert set(cis_instruments(genes, snps, *of_cattle).gene) == {"g0", "g2", "g3"}


# Layouts, masks, names and dtypes


@pytest.mark.parametrize(
    "summarize",
    [
        lambda X: X.corr().round(2),
        lambda X: X.cov().to_numpy(),
        lambda X: X.iloc[:, :3].corr(),
        lambda X: X.corr().where(np.tri(7, dtype=bool)),
        lambda X: pd.read_csv(StringIO(X.cov().round(3).to_csv())),
    ],
)
def test_a_covariance_matrix_is_refused(X, summarize):
    with pytest.raises(ValueError, match="correlation or covariance"):
        MixedDAG().fit(summarize(X))


def test_a_square_table_is_a_table(X):
    assert len(MixedDAG().fit(X[:7].abs()).nodes_) == 7


@pytest.mark.parametrize(
    "model",
    [
        MixedDAG(knowledge=Knowledge(roots=["a"])),
        SurrogateInterventionDAG({"a": "z"}),
        SurrogateInterventionDAG(pd.DataFrame({"gene": ["a"], "snp": ["z"]})),
        Residualizer("z"),
    ],
)
def test_a_table_on_its_side_is_refused(X, model):
    with pytest.raises(ValueError, match=r"transpose it, as X\.T"):
        model.fit(X[:30].T)
    with pytest.raises(ValueError, match=r"transpose it, as X\.set_index\('index'\)\.T"):
        model.fit(X[:30].T.reset_index())


@pytest.mark.parametrize("title", ["Study 1,,,\n", "Study 1\n", "Study 1,,,\n,,,\nMay,2020,,\n"])
def test_a_title_row_is_refused(grouped, title):
    misread = pd.read_csv(StringIO(title + grouped.to_csv(index=False)))
    with pytest.raises(ValueError, match=r"header \('g', 'h', 'x', 'y'\).*skiprows="):
        MixedDAG(knowledge=Knowledge(roots=["g"])).fit(misread)


@pytest.mark.parametrize("columns", [[0, 1, 2], ["a", "b", "c"]])
@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_knowledge_takes_masks(columns, container):
    last, others = container([False, False, True]), container([True, True, False])
    arrows = np.eye(3, k=1, dtype=bool)
    rules = Rules(Knowledge(others, last, [others, last], forbidden=arrows), columns)
    assert (rules.roots, rules.sinks) == (columns[:2], columns[2:])
    assert rules.tiers == dict(zip(columns, [0, 0, 1], strict=True))
    assert rules.forbidden == [tuple(columns[:2]), tuple(columns[1:])]
    with pytest.raises(ValueError, match="mask of 2 entries"):
        Rules(Knowledge(container([True, False])), columns)


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: pl.from_pandas(X.astype({"dose": str})).cast({"dose": pl.Enum(["low", "high"])}),
        pa.Table.from_pandas,
        lambda X: pa.Table.from_pandas(X).to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_ordered_levels_keep_their_order_in_any_container(X, convert):
    frame = X[["a"]].assign(dose=pd.cut(X.z, [-9, 0, 9], labels=["low", "high"]))
    converted = convert(frame)
    model = MixedDAG().fit(converted)
    assert model.edges_.effect.item() > 0
    assert total_effects(MixedDAG().fit(X[["a"]]), X, converted["dose"]).effect.item() > 0


@pytest.mark.parametrize("transformer", [Residualizer(7), MarkovBlanketSelector()])
def test_transformers_take_mixed_names_and_labels(X, transformer):
    frame = X[["u", "c"]].rename(columns={"u": 7}).assign(side=np.where(X.v > 0, "left", "right"))
    assert "c" in transformer.fit(frame, X.w).get_feature_names_out()
    assert transformer.transform(frame).shape == (N, len(transformer.get_feature_names_out()))
    assert get_tags(transformer).input_tags.categorical
