"""Knock-outs, knock-downs and conditions, from the labels to the predictions."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import integrate, stats

from skdag import BootstrapDAG, Knowledge, MixedDAG, SurrogateInterventionDAG
from skdag._families.intervened import _cut_gain
from skdag._findings.instruments import with_instruments
from skdag._graph.sparse import from_arrows
from skdag._input.targets import LabelReader
from skdag._network.network import Network
from skdag._responses import find_responses
from skdag.data import Dataset
from skdag.data._interventions import Indicator
from skdag.datasets import make_screen
from skdag.metrics import structural_hamming_distance

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(frame, **params):
    return MixedDAG(interventions="intervention", **params).fit(frame)


def calls(model):
    called = model.select_edges(fdr=0.1)
    return dict(zip(called["source"] + called["target"], called["evidence"], strict=True))


def report(model):
    return model.interventions_.set_index("intervention")


def chain(rng, labels, **changes):
    """Draw a -> b -> c beside d. A change maps a node's values and the labels to new values."""
    labels, columns, last = np.array(labels, dtype=object), {}, 0
    for name in "abcd":
        values = 0.8 * last * (name != "d") + rng.normal(size=len(labels))
        columns[name] = last = changes.get(name, lambda x, _: x)(values, labels)
    return pd.DataFrame(columns).assign(intervention=labels)


def cut(label, value):
    return lambda x, labels: np.where(labels == label, value, x)


def shift(label, size):
    return lambda x, labels: x + size * (labels == label)


@pytest.fixture(scope="module")
def screen():
    data = make_screen(300, 20, 25, n_per_target=60, failed_share=0.2, random_state=1)
    return data, fit(data.frame)


class TestGraph:
    def test_a_screen_gives_its_graph_and_the_kind_of_each_intervention(self, screen):
        data, model = screen
        assert structural_hamming_distance(data.adjacency, model.adjacency_) <= 1
        kinds = report(model)["kind"].to_dict()
        assert kinds == data.interventions
        assert set(report(model)["n_rows"]) == {60}
        assert model.nodes_.tolist() == data.nodes.tolist()
        assert model.instruments_.empty

    @pytest.mark.parametrize(("n_control", "n_per_target"), [(0, 20), (200, 1), (0, 1)])
    def test_a_screen_needs_neither_controls_nor_replicates(self, n_control, n_per_target):
        data = make_screen(
            n_control, 60, n_per_target=n_per_target, targeted_share=1, random_state=0
        )
        called = fit(data.frame).select_edges(fdr=0.1)
        truth = pd.DataFrame(data.adjacency.toarray(), data.nodes, data.nodes).stack()
        right = truth[list(zip(called["source"], called["target"], strict=True))]
        assert right.sum() >= (15 if len(data.frame) > 100 else 1)
        assert np.sum(right == 0) <= 1 + 0.2 * len(right)

    @pytest.mark.parametrize("change", [cut("b", -3.0), cut("b", -9.0), shift("b", 2.0)])
    def test_setting_the_middle_of_a_chain_directs_both_arrows(self, rng, change):
        model = fit(chain(rng, [None] * 300 + ["b"] * 300, b=change))
        assert calls(model) == {"ab": "collider", "bc": "intervention"}

    def test_randomising_a_node_about_its_usual_mean_directs_both_arrows(self, rng):
        model = fit(chain(rng, [None, "b"] * 400, b=cut("b", rng.normal(0, 1.28, 800))))
        assert calls(model) == {"ab": "collider", "bc": "intervention"}
        assert report(model)["kind"]["b"] == "cut"

    def test_cutting_a_large_share_of_many_rows_invents_nothing(self, rng):
        changes = {name: cut(name, -2.0) for name in "abc"}
        model = fit(chain(rng, np.repeat([None, "a", "b", "c"], 3000), **changes))
        assert calls(model) == {"ab": "intervention", "bc": "intervention"}
        assert len(model.edges_) == 2
        assert not report(model)["other_targets"].sum()

    def test_a_pair_whose_ends_do_not_move_each_other_is_not_called(self, rng):
        labels = np.repeat([None, "a", "d"], 200)
        hidden = 1.5 * rng.normal(size=len(labels))
        changes = {n: lambda x, own, n=n: x + hidden - 3 * (own == n) for n in "ad"}
        assert set(calls(fit(chain(rng, labels, **changes)))) == {"ab", "bc"}

    def test_a_confounded_pair_of_cut_nodes_is_sampled_together(self, rng):
        labels = np.repeat([None, "c", "d"], 1000)
        a, b, hidden, *noise = rng.normal(size=(5, len(labels)))
        frame = pd.DataFrame(
            {"a": a, "b": b, "c": a + hidden + noise[0], "d": b + hidden + noise[1]}
        )
        for name in "cd":
            frame.loc[labels == name, name] = rng.normal(-3, 0.3, 1000)
        _, table = MixedDAG(interventions="intervention")._encode(frame.assign(intervention=labels))
        data, (a, b, c, d) = table.dataset(table.values), map(table.names.index, "abcd")
        graph = with_instruments(data, from_arrows([(a, c), (b, d)], 4))
        network = Network(data, graph, pairs=from_arrows([(c, d), (d, c)], 4))
        untouched = dict(enumerate(table.values[0, 4:], 4))
        drawn = network.sample(4000, untouched, rng)
        assert np.corrcoef(drawn[:, c], drawn[:, d])[0, 1] == pytest.approx(1 / 3, abs=0.12)

    def test_a_faint_arrow_is_not_called_if_many_set_rows_leave_its_target_put(self, rng):
        labels = np.repeat([None, "a", "d"], [6000, 400, 3000])
        frame = chain(rng, labels, a=shift("a", -0.5), d=shift("d", 3))
        frame["d"] += 0.07 * frame["a"]
        model = fit(frame)
        assert ("a", "d") in zip(model.edges_["source"], model.edges_["target"], strict=True)
        assert set(calls(model)) == {"ab", "bc"}

    def test_responses_count_where_levels_barely_show_the_activity(self, rng):
        labels = np.repeat([None, "a", "b"], 300)
        frame = pd.DataFrame(rng.normal(size=(900, 12)), columns=list("abcdefghijkl"))
        frame.loc[labels == "a", list("cdef")] -= 1
        frame.loc[labels == "b", list("ghi")] += 1
        found = calls(model := fit(frame.assign(intervention=labels)))
        assert found == dict.fromkeys(["ac", "ad", "ae", "af", "bg", "bh", "bi"], "intervention")
        assert report(model)["n_moved"].tolist() == pytest.approx([4, 3], abs=1)
        forbidden = fit(frame.assign(intervention=labels), knowledge=Knowledge(roots=["c"]))
        assert set(found) - set(calls(forbidden)) == {"ac"}

    @pytest.mark.parametrize(("label", "reading"), [("x0", 0.5), ("x0", 0.0), ("drug", 0.0)])
    def test_a_broad_response_is_not_left_to_a_factor(self, rng, label, reading):
        labels = np.repeat([None, label], [300, 50])
        activity, values = rng.normal(size=350) - 3 * (labels == label), rng.normal(size=(350, 40))
        values[:, :21] += np.outer(activity, [reading, *rng.uniform(0.5, 1, 20)])
        model = fit(pd.DataFrame(values).add_prefix("x").assign(intervention=labels))
        responders = {f"x{k}" for k in range(1, 21)}
        assert model.n_factors_ == 1
        if label == "drug":
            assert set(report(model)["other_targets"][label]) >= responders
        else:
            assert set(calls(model)) >= {"x0" + name for name in responders}
            assert report(model)["kind"][label] == "shift"

    def test_a_lone_second_target_is_reported_and_is_no_arrow(self, rng):
        labels = np.repeat([None, "a", "b"], 200)
        model = fit(chain(rng, labels, a=shift("a", -2), b=shift("b", -2), d=shift("a", 2)))
        assert set(calls(model)) == {"ab", "bc"}
        assert report(model)["other_targets"].tolist() == [["d"], []]

    def test_the_targets_of_a_condition_are_learned(self, rng):
        model = fit(chain(rng, np.repeat(["non-targeting", "drug", "x"], 300), b=shift("drug", 2)))
        table = report(model)
        assert table["other_targets"].to_dict() == {"drug": ["b"], "non-targeting": [], "x": []}
        assert set(table["kind"]) == {"condition"}
        assert table["n_moved"]["drug"] == 2
        assert set(calls(model)) == {"ab", "bc"}

    def test_a_deep_knock_out_in_one_row_is_neither_tamed_nor_warped(self, rng):
        model = fit(chain(rng, [None] * 200 + ["a"], a=cut("a", -40.0)))
        assert set(calls(model)) == {"ab", "bc"}
        assert report(model)["effect"]["a"] == pytest.approx(-40, rel=0.15)
        assert model.sample(2000, do={"a": -20.0})["c"].mean() == pytest.approx(-12.8, rel=0.15)

    def test_a_categorical_node_can_be_set(self, rng):
        labels = np.repeat([None, "b"], 400)
        a = rng.normal(size=800)
        b = np.where(labels == "b", 2, np.digitize(a + rng.logistic(size=800), [-1, 1]))
        frame = pd.DataFrame({"a": a, "b": np.array(list("xyz"))[b], "c": b + rng.normal(size=800)})
        model = fit(frame.assign(intervention=labels))
        assert calls(model)["bc"] == "intervention"
        assert report(model)["kind"]["b"] == "cut"

    def test_instruments_covariates_weights_and_holes_go_with_it(self, rng):
        labels, snp, batch = np.tile([None, "c"], 300), rng.binomial(2, 0.4, 600), rng.random(600)
        frame = chain(rng, labels, a=lambda x, _: x + snp, c=cut("c", -3.0))
        frame[list("abcd")] += 3 * batch[:, None]
        frame.loc[rng.random(600) < 0.05, "b"] = np.nan
        model = SurrogateInterventionDAG({"a": "snp"}, covariates="batch")
        model.set_params(interventions="intervention")
        model.fit(frame.assign(snp=snp, batch=batch), sample_weight=rng.uniform(1, 2, 600))
        assert set(calls(model)) == {"ab", "bc"}
        assert model.instruments_["instrument"].tolist() == ["snp"]
        assert report(model)["kind"]["c"] == "cut"

    def test_resamples_keep_their_interventions(self, rng):
        frame = chain(rng, [None] * 200 + ["b"] * 100 + ["d"], b=cut("b", -3.0))
        model = BootstrapDAG(MixedDAG(interventions="intervention"), n_resamples=6).fit(frame)
        assert set(calls(model)) == {"ab", "bc"}


class TestLabels:
    @pytest.mark.parametrize("both", ["a;b", "b ; a", "a+b", "a,b", ["a", "b"], ("b", "a")])
    @pytest.mark.parametrize("none", ["", np.nan])
    def test_spellings_give_one_result(self, both, none):
        labels = np.repeat([None, "a", "a;b"], 60)
        frame = chain(np.random.default_rng(0), labels, b=shift("a;b", 2))
        respelled = [{None: none, "a": " a", "a;b": both}[label] for label in labels]
        found = fit(frame.assign(intervention=respelled))
        assert report(found)["n_rows"].to_dict() == {"a": 120, "b": 60}
        pd.testing.assert_frame_equal(found.edges_, fit(frame).edges_)

    @pytest.mark.parametrize(
        ("cell", "labels"),
        [
            *[(own, "TP53") for own in ("TP53_g1", "TP53g2", "sgTP53_2", "TP53 KO", "Tp53")],
            *[(own, "MYC TP53") for own in ("MYC_TP53", "MYC/TP53", "sgMYC+TP53_sg1")],
            *[(own, own) for own in ("TP53-AS1", "TP531", "MYC_other", "NKX2-1", "A", "NT_g1")],
            ("NKX2-1_g3", "NKX2-1"),
        ],
    )
    def test_a_guide_names_its_gene(self, cell, labels):
        reader = LabelReader(["TP53", "MYC", "NKX2", "NKX2-1", "a"], aliases={})
        assert reader.split(cell) == labels.split()

    def test_the_guides_of_a_gene_are_pooled(self, rng):
        frame = chain(rng, [None, "b"] * 150, b=shift("b", 2))
        guides = frame.assign(intervention=["ctrl", "b_g1+ctrl", "ctrl", "b_g2+ctrl"] * 75)
        pd.testing.assert_frame_equal(fit(guides).interventions_, fit(frame).interventions_)

    @pytest.mark.parametrize("control", ["DMSO", "control", "vehicle"])
    @pytest.mark.parametrize("drugs", [["drug"], ["drug", "other"]])
    def test_a_control_is_not_blamed_for_what_the_drugs_do(self, rng, control, drugs):
        labels = np.repeat([control, *drugs], 150)
        model = fit(chain(rng, labels, b=lambda x, own: x + 2 * (own != control)))
        strongest = report(model)["other_targets"].str[:1].to_dict()
        assert strongest == {control: [], **{drug: ["b"] for drug in drugs}}
        assert model.sample(2000)["b"].mean() == pytest.approx(0, abs=0.3)

    def test_an_array_names_its_targets_by_number(self, rng):
        frame = chain(rng, [None, "b"] * 150, b=shift("b", 2))
        array = frame.assign(intervention=np.tile([np.nan, 1], 150)).to_numpy()
        model = MixedDAG(interventions=4).fit(array)
        assert model.interventions_["target"].tolist() == [1]
        assert model.pdag_[:3, :3].tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 0]]

    def test_an_empty_column_changes_nothing(self, rng):
        frame = chain(rng, [None] * 200)
        plain = MixedDAG().fit(frame.drop(columns="intervention"))
        pd.testing.assert_frame_equal(fit(frame).edges_, plain.edges_)
        assert plain.interventions_.empty

    def test_a_label_on_every_row_is_reported(self, rng):
        with pytest.warns(UserWarning, match="Every row of 'intervention' bears 'a'"):
            fit(chain(rng, ["a"] * 50))

    @pytest.mark.parametrize(
        ("params", "message"),
        [
            ({"interventions": "guide"}, "interventions names columns that are not in X"),
            ({"interventions": ["a", "b"]}, "must name one column"),
            ({"interventions": "d", "covariates": "d"}, "one role"),
        ],
    )
    def test_a_wrong_parameter_is_refused(self, rng, params, message):
        with pytest.raises(ValueError, match=message):
            MixedDAG(**params).fit(chain(rng, [None] * 50))


@pytest.fixture(scope="module")
def model():
    labels = np.repeat([None, "a", "b"], 2000)
    return fit(chain(np.random.default_rng(1), labels, a=shift("a", 2), b=cut("b", -2.0)))


class TestPredictions:
    @pytest.mark.parametrize("label", [None, "a", "b", "c", "b;c"])
    def test_the_score_is_that_of_the_truncated_factorisation(self, rng, model, label):
        changes = {name: cut(label, 5.0) for name in (label or "").split(";") if name != "a"}
        rows = chain(rng, [label] * 300, a=shift("a", 2), **changes)
        if label and "b" in label:  # keep to the values that the slopes were fitted on
            rows[["b", "c"]] -= [5, 4]
        means = {"a": 2 * (label == "a"), "b": 0.8 * rows["a"], "c": 0.8 * rows["b"], "d": 0}
        terms = [stats.norm.logpdf(rows[n], m) for n, m in means.items() if n not in changes]
        assert model.score(rows) == pytest.approx(np.sum(terms, axis=0).mean(), abs=0.03)

    @pytest.mark.parametrize(
        ("do", "means", "label"),
        [
            (None, [0, 0, 0], None),
            ({"b": 3.0}, [0, 3, 2.4], "b"),
            ({"intervention": "a"}, [2, 1.6, 1.28], "a"),
            ({"intervention": "a;b"}, [2, -2, -1.6], "a;b"),
        ],
    )
    def test_samples_follow_the_experiment(self, model, do, means, label):
        rows = pickle.loads(pickle.dumps(model)).sample(4000, do=do)
        assert rows.columns.tolist() == [*"abcd", "intervention"]
        np.testing.assert_allclose(rows[list("abc")].mean(), means, atol=0.12)
        assert set(rows["intervention"]) == {label}

    def test_a_shift_is_a_coefficient_of_its_label(self, model):
        found = model.coefficients_.query("target == 'a' and source == 'intervention'")
        assert found["source_level"].tolist() == ["a"]
        assert found["coefficient"].item() == pytest.approx(2, abs=0.1)

    def test_an_unseen_label_cannot_be_repeated(self, model):
        with pytest.raises(ValueError, match="fit saw only 'a', 'b'"):
            model.sample(do={"intervention": "c"})


def test_responses_are_those_of_least_squares(rng):
    marks = np.eye(4)[rng.integers(4, size=400)][:, :3]
    parent = rng.normal(size=400) + marks[:, 2]
    child = parent + marks @ [2, -1.5, 0] + rng.normal(size=400)
    names = ["parent", "child", *map(Indicator, "xyz")]
    data = Dataset(np.column_stack([parent, child, marks]), names=names, instruments=[(), ()])
    found = find_responses(data, np.arange(2, 5), [[], [0]])
    for place, given in [(0, [2, 3]), (1, [2, 3]), (2, [2, 3, 4])]:
        oracle = sm.OLS(data.column(1), sm.add_constant(data.block(*given, 0))).fit()
        t = oracle.tvalues[1 + place]
        assert found.shifts[place, 1] == pytest.approx(oracle.params[1 + place])
        z = np.sign(t) * np.sqrt(oracle.df_resid * np.log1p(t**2 / oracle.df_resid))
        assert found.z[place, 1] == pytest.approx(z, rel=0.01)
    assert (found.probabilities[:, 1] > 0.5).tolist() == [True, True, False]


def test_the_evidence_of_set_rows_is_the_integral_over_their_variance(rng):
    values = stats.zscore(rng.normal(size=30) + 2 * (np.arange(30) < 6))
    own, prior = values[:6], stats.invgamma(1, scale=values[6:].var())
    integral = integrate.quad(
        lambda v: stats.norm.pdf(own, own.mean(), np.sqrt(v)).prod() * prior.pdf(v), 0, np.inf
    )[0]
    found = _cut_gain(30, 6, own.sum(), own @ own) - 3 * np.log(2 * np.pi * np.e)
    assert found == pytest.approx(np.log(integral), abs=1e-4)


def test_the_simulator_draws_what_it_reports():
    data = make_screen(20000, 6, 8, n_per_target=3000, targeted_share=1, random_state=0)
    genes, labels = data.frame[data.nodes], data.frame["intervention"]
    np.testing.assert_allclose(genes[labels.isna()].std(), 1, atol=0.03)
    residuals = genes - genes.to_numpy() @ data.coefficients
    for gene, kind in data.interventions.items():
        rows = labels == gene
        assert -3.1 < genes[gene][rows].mean() < -1.4
        spread = 0.3 if kind == "cut" else residuals[gene][labels.isna()].std()
        assert (genes if kind == "cut" else residuals)[gene][rows].std() == pytest.approx(
            spread, rel=0.05
        )
    counts = make_screen(counts=True, random_state=0).frame.drop(columns="intervention")
    assert set(counts.dtypes) == {np.dtype(np.int32)}
