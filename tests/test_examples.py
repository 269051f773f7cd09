"""Each example runs, finds what it planted, and writes its figure."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "doc" / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run_example(name):
        results = runpy.run_path(str(EXAMPLES / f"{name}.py"))
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        return results

    monkeypatch.chdir(tmp_path)
    return run_example


def test_cytokine_study(run):
    study = run("cytokine_study")
    assert study["tests"].query("fdr < 0.05").index.tolist() == [study["mediator"]]
    assert study["effects"].loc[study["mediator"], "ci_low"] > 0
    assert study["effects"].loc[study["driver"], "ci_high"] < 0


def test_eqtl_study(run):
    study = run("eqtl_study")
    assert study["eqtls"]["snp"].isin(study["study"].frame.columns).mean() >= 0.9
    assert set(study["prognostic"].index) <= set(study["ranking"].index[:5])


def test_quick_start():
    model = runpy.run_path(str(EXAMPLES / "quick_start.py"))["model"]
    settled = model.edges_.query("directed and target == 'LDL'")["source"]
    assert {"cholesterol", "HDL", "triglycerides"} <= set(settled)  # as in Friedewald's formula
