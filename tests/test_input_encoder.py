"""The input layer on its own: what it reads, what it refuses, and what it gives back."""

import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skdag._input import TableEncoder, check_names, read_instruments
from skdag._input.settings import encode_value

pytestmark = pytest.mark.filterwarnings("error")
N = 200


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def frame(rng):
    return pd.DataFrame(
        {
            "weight": rng.normal(70, 10, N),
            "titre": rng.lognormal(size=N),
            "smoker": rng.random(N) < 0.3,
            "site": rng.choice(["north", "south", "west"], N),
            "stage": rng.integers(1, 5, N),
            "arm": pd.Categorical(rng.permutation(np.repeat(["drug", "placebo"], N // 2))),
        }
    )


def fitted(X, **parameters):
    encoder = TableEncoder(**parameters)
    return encoder, encoder.fit_transform(X)


def kinds(X, **parameters):
    encoder, _ = fitted(X, **parameters)
    return dict(zip(encoder.nodes, encoder.kinds, strict=True))


def categorical(X, **parameters):
    return [name for name, kind in kinds(X, **parameters).items() if kind == "categorical"]


SAME_CONTENT = {
    "object": lambda X: X.astype(object),
    "all text": lambda X: X.astype(str),
    "nullable": lambda X: X.convert_dtypes(),
    "arrow dtypes": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "arrow table": pa.Table.from_pandas,
    "polars": pl.from_pandas,
    "object array": lambda X: X.to_numpy(),
    "records": lambda X: X.to_records(index=False),
    "lists": lambda X: X.to_numpy().tolist(),
    "decimals": lambda X: X.assign(weight=X.weight.map(Decimal)),
    "float32": lambda X: X.astype({"weight": "float32", "titre": "float32"}),
    "sparse dtype": lambda X: X.astype({"weight": "Sparse[float]"}),
    "unused level": lambda X: X.assign(arm=X.arm.cat.add_categories("none")),
    "reversed": lambda X: X.iloc[:, ::-1],
    "tuples for names": lambda X: pd.concat({"visit": X}, axis=1),
    "tiny units": lambda X: X.assign(weight=X.weight * 1e-200, titre=X.titre * 1e200),
    "shifted": lambda X: X.assign(weight=X.weight + 1e8, stage=X.stage * 0.1 - 3),
    "relabelled": lambda X: X.assign(
        site=X.site.map({"north": "z", "south": "a", "west": "m"}),
        arm=(X.arm == "drug").astype(int),
        smoker=~X.smoker,
    ),
}


@pytest.mark.parametrize("change", SAME_CONTENT)
def test_values_depend_only_on_content(frame, change):
    assert_allclose(fitted(SAME_CONTENT[change](frame))[1], fitted(frame)[1], atol=1e-4)


def test_the_order_of_rows_does_not_order_variables(frame, rng):
    rows = rng.permutation(N)
    assert_allclose(fitted(frame.iloc[rows])[1], fitted(frame)[1][rows], atol=1e-9)


def test_columns_with_one_marginal_are_still_ordered_by_content(rng):
    scores = stats.norm.ppf((rng.permuted(np.tile(np.arange(N), (30, 1)), axis=1).T + 0.5) / N)
    assert_allclose(fitted(scores[:, ::-1] * 3 + 1)[1], fitted(scores)[1], atol=1e-9)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_every_marker_of_a_missing_cell_is_missing(frame, gap):
    cells = frame.astype(object)
    cells.iloc[3] = gap
    encoder, values = fitted(cells)
    assert_array_equal(np.isnan(values).all(axis=1), np.arange(N) == 3)
    assert np.isnan(values).sum() == frame.shape[1]
    assert encoder.kinds == fitted(frame)[0].kinds


def test_masked_cells_are_missing(rng):
    cells = rng.normal(size=(50, 2))
    assert np.isnan(fitted(np.ma.masked_greater(cells, 1))[1]).sum() == (cells > 1).sum()


def test_kinds_follow_dtypes_and_repeats(frame):
    assert categorical(frame) == ["smoker", "site", "stage", "arm"]
    assert categorical(frame[["weight"]].head(5)) == []


@pytest.mark.parametrize("declared", [["stage"], [4], [-2], np.arange(6) == 4, {"stage"}])
def test_declared_columns_override_the_guess_but_labels_stay_labels(frame, declared):
    assert categorical(frame, categorical_features=declared) == ["site", "stage", "arm"]


@pytest.mark.parametrize(
    ("declared", "message"),
    [("stage", "a list of column names"), ([True], "mask of 1"), (["stge"], "mean 'stage'")],
)
def test_a_bad_declaration_is_refused(frame, declared, message):
    with pytest.raises(ValueError, match=message):
        fitted(frame, categorical_features=declared)


@pytest.mark.parametrize(
    "labels",
    [
        ["0", "1", "2", "3+"],
        ["1a", "1b", "2a", "2b", "3a", "3b", "4a"],
        ["0h", "2h", "4h", "8h", "12h", "24h", "48h"],
        ["10-19", "20-29", "30-39", "40-49", "50-59", "60-69", "70+"],
        ["0/0", "0/1", "1/1"],
        ["AA", "Aa", "aa"],
        ["1", "2", "other"],
        [*"0123456", "7+"],
        [*map(str, range(1, 23)), "X", "Y"],
        [*(f"({k},{k + 1}]" for k in range(30)), "nan"],
        [str(k) for k in range(12)],
        [f"({k}.5, {k + 1}.5]" for k in range(30)],
    ],
    ids=lambda labels: labels[-1],
)
def test_labels_with_digits_are_labels(frame, rng, labels):
    encoder, _ = fitted(frame.assign(label=rng.permutation(np.resize(labels, N))))
    assert encoder.n_levels[encoder.variables.index("label")] == len(labels)


@pytest.mark.parametrize(
    "pattern", ["{:.1f} kg", "{:.1f}%", "${:,.2f}", "1 {:03.0f}", "\u2212{:.2f}", "({:.2f})"]
)
def test_formatted_numbers_are_refused(frame, pattern):
    with pytest.raises(ValueError, match=r"'weight' holds numbers.*pd\.to_numeric"):
        fitted(frame.assign(weight=frame.weight.map(pattern.format)))


@pytest.mark.parametrize("word", ["?", "failed"])
def test_a_stray_word_among_genotypes_is_refused_unless_declared(frame, word):
    stray = frame.assign(stage=frame.stage.astype(str).mask(frame.index == 7, word))
    with pytest.raises(ValueError, match="'stage' holds numbers"):
        fitted(stray)
    assert "stage" in categorical(stray, categorical_features=["stage"])


@pytest.mark.parametrize("style", ["%Y-%m-%d", "%d/%m/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"])
def test_dates_in_text_are_refused(frame, style):
    with pytest.raises(ValueError, match="'seen' holds dates"):
        fitted(frame.assign(seen=pd.date_range("2020-01-01", periods=N).strftime(style)))


def test_a_cell_that_holds_a_list_is_refused(frame):
    with pytest.raises(TypeError, match=r"'tags' holds \['a'\]"):
        fitted(frame.assign(tags=[["a"]] * N))


def test_signs_compare_the_second_sorted_label_with_the_first(frame):
    frame["grade"] = pd.Categorical(np.where(frame.stage > 1, "high", "low"), ["low", "high"], True)
    encoder, values = fitted(frame)
    rising = frame.assign(arm=frame.arm == "placebo", grade=frame.grade == "high")
    for k, name in enumerate(encoder.variables):
        if name in ("site", "stage"):
            assert np.isnan(encoder.signs[k])
        else:
            assert stats.spearmanr(encoder.signs[k] * values[:, k], rising[name])[0] > 0.999


@pytest.mark.parametrize("change", ["nullable", "arrow dtypes", "tuples for names"])
def test_decoding_restores_labels_units_and_dtypes(frame, rng, change):
    X = SAME_CONTENT[change](frame)
    encoder, values = fitted(X)
    restored = encoder.inverse_transform(values, rng)
    assert_allclose(restored.iloc[:, :2], frame.iloc[:, :2])
    pd.testing.assert_frame_equal(restored.iloc[:, 2:], X.iloc[:, 2:])


def test_decoding_derives_the_columns_that_were_left_out(frame, rng):
    def widened(X):
        spare = X.assign(pounds=X.weight * 2.2 + 1, numeral=X.stage.map(dict(enumerate("0ijkl"))))
        return spare.assign(unit="kg", empty=np.nan).join(pd.get_dummies(X.site))

    with pytest.warns(UserWarning, match="no edges"):
        encoder, values = fitted(widened(frame))
    values[:, encoder.variables.index("weight")] *= 3
    restored = encoder.inverse_transform(values, rng)
    pd.testing.assert_frame_equal(restored, widened(restored[frame.columns]))


def test_one_cell_is_encoded_as_in_its_row(frame):
    encoder, values = fitted(frame)
    cells = [encode_value(encoder, name, frame[name][0], "do") for name in encoder.variables]
    assert_allclose(cells, values[0])
    with pytest.raises(ValueError, match=r"'site' cannot be set to 'east'.*'north'"):
        encode_value(encoder, "site", "east", "do")


def test_a_row_is_transformed_alike_in_any_company(frame):
    encoder, _ = fitted(frame)
    new = frame.head(3).assign(
        site=["east", " west", None], stage=[9, 1, None], titre=[1e9, None, 1]
    )
    values, log_jacobian = encoder.transform(new)
    assert np.isnan(values).sum(axis=1).tolist() == [2, 1, 2]
    assert np.isfinite(log_jacobian).all()
    for row in range(3):
        alone = encoder.transform(pd.DataFrame(new.iloc[[row], ::-1].to_dict("list")))
        assert_array_equal(alone[0], values[[row]])
        assert_array_equal(alone[1], log_jacobian[[row]])


@pytest.mark.parametrize("shape", [(5, 300), (12, 3000), (200, 1500)])
@pytest.mark.parametrize("share", [0.01, 0.5])
def test_no_column_is_redundant_by_chance(rng, shape, share):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*nothing to model")
        cells = np.hstack([rng.random(shape) < share, rng.normal(size=shape)])
        assert len(fitted(cells)[0].variables) == np.count_nonzero(np.ptp(cells, axis=0))


def test_a_copy_with_other_gaps_is_a_copy(frame, rng):
    wide = frame.assign(pounds=frame.weight * 2.2, place=frame.site.str.upper())
    with pytest.warns(UserWarning, match="'pounds' repeats 'weight'; 'place' repeats 'site'"):
        fitted(wide.mask(rng.random(wide.shape) < 0.1))


def test_a_named_copy_is_the_one_kept(frame):
    with pytest.warns(UserWarning, match="'weight' repeats 'pounds'"):
        encoder, _ = fitted(frame.assign(pounds=frame.weight * 2.2), named=["pounds"])
    assert "pounds" in encoder.variables


def test_a_scattered_one_hot_block_is_found(rng):
    block = pd.get_dummies(rng.integers(0, 12, 500), prefix="level")
    X = block.join(pd.DataFrame(rng.random((500, 60)) < 0.05).add_prefix("rare")).sample(
        frac=1, axis=1, random_state=0
    )
    with pytest.warns(UserWarning, match="one-hot blocks is one categorical variable"):
        encoder, _ = fitted(X)
    assert set(X) - set(encoder.variables) == set(X.filter(like="level").columns[1:])


@pytest.fixture
def eqtl(rng):
    genes = pd.DataFrame(rng.normal(size=(N, 3)), columns=["A", "B", "C"])
    return genes.assign(rs1=rng.binomial(2, 0.4, N), rs2=rng.binomial(2, 0.4, N))


PAIRS = pd.DataFrame({"gene": ["A", "A", "B"], "SNP": ["rs1", "rs2", "rs2"]})


@pytest.mark.parametrize(
    "instruments",
    [
        {"A": ["rs1", "rs2"], "B": "rs2", "C": []},
        {"A": np.array(["rs1", "rs2", "rs1"]), "B": {"rs2"}, "C": None},
        PAIRS,
        PAIRS.iloc[:, ::-1].assign(beta=0.5, chromosome=1),
        PAIRS.set_axis(["phenotype_id", "variant_id"], axis=1).set_index("phenotype_id"),
        PAIRS.set_index("gene").SNP,
        PAIRS.to_numpy()[:, ::-1],
        list(PAIRS.itertuples(index=False, name=None)),
        pl.from_pandas(PAIRS),
    ],
)
def test_every_way_to_give_instruments(eqtl, instruments):
    assert read_instruments(instruments, eqtl) == {"A": ["rs1", "rs2"], "B": ["rs2"]}


@pytest.mark.parametrize("instruments", [None, {}, [], PAIRS.head(0)])
def test_no_instruments(eqtl, instruments):
    assert read_instruments(instruments, eqtl) == {}


@pytest.mark.parametrize(
    ("instruments", "error", "message"),
    [
        ({"A": "rs3"}, ValueError, "not in X: 'rs3'"),
        (PAIRS.replace(["A", "B"], "D"), ValueError, "not in X: 'D'"),
        ({"A": "B", "B": "rs1"}, ValueError, "'B' both as a gene and as an instrument"),
        ([("A", "B")], ValueError, "unclear which"),
        ("rs1", TypeError, "must map each gene"),
    ],
)
def test_bad_instruments_are_refused(eqtl, instruments, error, message):
    with pytest.raises(error, match=message):
        read_instruments(instruments, eqtl)


@pytest.mark.parametrize("calls", [["AA", "AG", "GG"], ["0/0", "0|1", "1/1"], ["0", "1", "2"]])
def test_genotype_calls_become_dosages(eqtl, rng, calls):
    called = eqtl.assign(rs1=pd.Categorical(np.take(calls, eqtl.rs1)))
    encoder, values = fitted(called, instruments=PAIRS)
    assert_allclose(values, fitted(eqtl, instruments=PAIRS)[1])
    assert_allclose(encoder.transform(called)[0], values)
    assert not encoder.n_levels.any()
    restored = encoder.inverse_transform(values, rng)
    assert_array_equal(restored[["rs1", "rs2"]], called[["rs1", "rs2"]])


def test_calls_that_are_no_genotypes_are_refused(eqtl):
    with pytest.raises(ValueError, match=r"'rs1' holds 'AA', 'AG', 'NN'.*count of one allele"):
        fitted(eqtl.assign(rs1=np.take(["AA", "AG", "NN"], eqtl.rs1)), instruments=PAIRS)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["scale__age"], "renamed 'age' to 'scale__age'.*verbose_feature_names_out=False"),
        ([0, 1], "only numbered.*set_output"),
        (["Age"], "Did you mean 'Age'"),
    ],
)
def test_an_unknown_name_is_explained(columns, message):
    with pytest.raises(ValueError, match=message):
        check_names(["age"], columns, "knowledge")


@pytest.mark.parametrize("cells", [["1,5", "2", "2,5"], ["<0.01", "0.02", "0.05"]])
def test_a_few_measurements_in_text_are_refused_too(frame, cells):
    with pytest.raises(ValueError, match=f"'dose' holds numbers, but '{cells[0]}'"):
        fitted(frame.assign(dose=np.resize(cells, N)))
