import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from skdag import Knowledge, MixedDAG, SurrogateInterventionDAG
from skdag.search import HillClimbing, OrderSearch


def simulate(parents, n_rows=1000, seed=0):
    """Draw from a graph in topological order. "snp" and "flag" names are not Gaussian."""
    rng, columns = np.random.default_rng(seed), {}
    for name, own in parents.items():
        signal = sum((columns[parent] for parent in own), np.zeros(n_rows))
        if name.startswith("snp"):
            columns[name] = rng.binomial(2, 0.3, n_rows)
        elif name.startswith("flag"):
            columns[name] = rng.random(n_rows) < expit(1.5 * signal)
        else:
            columns[name] = 0.8 * signal + rng.normal(size=n_rows)
    return pd.DataFrame(columns)


def settled(model):
    edges = model.edges_.query("directed")
    return {(edge.source, edge.target): edge.evidence for edge in edges.itertuples()}


def case_control(parents, seed):
    """Draw 500 cases and 500 controls of a rare disease that g1, g2 and g3 cause."""
    frame, rng = simulate(parents, 100_000, seed), np.random.default_rng(seed + 1000)
    risk = frame[["g1", "g2", "g3"]].sum(axis=1)
    frame["disease"] = rng.random(len(frame)) < expit(1.5 * (risk - risk.mean()) / risk.std() - 5.5)
    return frame.groupby("disease").sample(500, random_state=seed)


def test_each_kind_of_evidence():
    parents = {"a": [], "b": [], "c": ["a", "b"], "d": ["c"], "e": [], "f": ["e"]}
    parents |= {"snp": [], "g": ["snp"], "h": ["g"], "i": [], "j": ["i"]}
    model = SurrogateInterventionDAG({"g": "snp"}, knowledge=Knowledge(roots=["e"])).fit(
        simulate(parents)
    )
    assert len(model.edges_) == 6
    assert settled(model) == {
        ("a", "c"): "collider",
        ("b", "c"): "collider",
        ("c", "d"): "collider",
        ("e", "f"): "knowledge",
        ("g", "h"): "instrument",
    }


def test_form_guesses_a_direction_but_does_not_settle_it():
    frame = simulate({"flag": [], "marker": []})
    frame["marker"] += 4 * frame["flag"]
    (edge,) = MixedDAG().fit(frame).edges_.itertuples()
    assert (edge.source, edge.evidence, edge.directed) == ("flag", "form", False)
    assert edge.direction_probability > 0.99


def test_an_instrument_of_both_ends_does_not_direct_their_edge():
    frame = simulate({"snp": [], "a": ["snp"], "b": ["snp", "a"], "c": ["b"]})
    model = SurrogateInterventionDAG({"a": "snp", "b": "snp"}).fit(frame)
    assert len(model.edges_) == 2
    assert settled(model) == {("b", "c"): "instrument"}


@pytest.mark.parametrize(
    "parents",
    [
        {"flag": [], "a": [], "b": ["flag", "a"], "c": ["b"]},
        {"a": [], "b": [], "flag": ["a", "b"], "c": ["flag"]},
    ],
)
def test_a_binary_cause_rests_on_a_collider_that_the_data_show(parents):
    arrows = {(parent, child) for child, own in parents.items() for parent in own}
    assert settled(MixedDAG().fit(simulate(parents, 3000))) == dict.fromkeys(arrows, "collider")


CASE_CONTROL = {
    "independent": {"g1": [], "g2": [], "g3": []},
    "chain": {"g1": [], "g2": ["g1"], "g3": ["g2"]},
    "upstream genes": {"a": [], "b": [], "g1": ["a"], "g2": ["b"], "g3": []},
    "upstream collider": {"a": [], "b": [], "g1": ["a", "b"], "g2": [], "g3": []},
    "instrument": {"snp": [], "g1": ["snp"], "g2": [], "g3": []},
}


@pytest.mark.parametrize("search", [OrderSearch(), HillClimbing()], ids=repr)
@pytest.mark.parametrize("design", CASE_CONTROL)
def test_case_control_sampling_settles_no_arrow_out_of_the_disease(design, search):
    for seed in range(2):
        frame = case_control(CASE_CONTROL[design], seed)
        instruments = {"g1": "snp"} if "snp" in frame else None
        model = SurrogateInterventionDAG(instruments, search=search).fit(frame)
        joined = np.vstack([own[["source", "target"]] for own in (model.edges_, model.confounded_)])
        assert (joined == "disease").sum() >= 2
        assert "disease" not in {source for source, _ in settled(model)}
