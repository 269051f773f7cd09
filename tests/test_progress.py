import pytest
from sklearn.callback import FitCallback, ProgressBar
from sklearn.model_selection import GridSearchCV

from skdag import BootstrapDAG, MixedDAG
from skdag.datasets import make_mixed_dag

FRAME = make_mixed_dag(100, 6, random_state=0).frame


class Recorder(FitCallback):
    def __init__(self):
        self.events, self.scores = [], []

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        self.events.append(f"begin {context.task_name}")

    def on_fit_task_end(self, estimator, context, *, X=None, fitted_estimator=None):
        self.events.append(f"end {context.task_name}")
        if fitted_estimator is not None:
            self.scores.append(fitted_estimator.score(X))


@pytest.mark.parametrize(
    ("model", "stage"),
    [(MixedDAG(), "Selecting neighbours"), (BootstrapDAG(n_resamples=2), "Resampling")],
)
def test_verbose_shows_a_bar_for_each_stage(model, stage, capsys):
    model.fit(FRAME)
    assert stage not in "".join(capsys.readouterr())
    model.set_params(verbose=1).fit(FRAME)
    assert f"{stage}: 100%" in capsys.readouterr().err


def test_callbacks_hear_of_every_stage_and_get_the_fitted_model():
    recorder = Recorder()
    model = MixedDAG(n_jobs=2).set_callbacks(recorder).fit(FRAME)
    assert recorder.events[:2] == ["setup", "begin fit"]
    assert recorder.events[-2:] == ["end fit", "teardown"]
    begun = sorted(event[6:] for event in recorder.events if event.startswith("begin"))
    assert begun == sorted(event[4:] for event in recorder.events if event.startswith("end"))
    assert "Selecting neighbours" in begun
    assert recorder.scores == [model.score(FRAME)]


def test_scikit_learns_progress_bar_reaches_through_a_grid_search(capsys):
    GridSearchCV(MixedDAG(), {"alpha": [0.01]}, cv=2).set_callbacks(ProgressBar()).fit(FRAME)
    assert "MixedDAG" in capsys.readouterr().out
