"""Report the stages of a fit as progress bars and to scikit-learn's callbacks."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.callback import CallbackContext

from skdag._parallel import Workers


@contextmanager
def reporting_workers(estimator: Any, X: Any) -> Iterator[Workers]:
    """Open the task of a whole fit, and yield workers that report its stages."""
    context = estimator._init_callback_context(max_subtasks=None)
    context.call_on_fit_task_begin(estimator=estimator, X=X)
    with closing(_Progress(estimator, context, estimator.verbose)) as progress:
        yield Workers(estimator.n_jobs, progress)
    context.call_on_fit_task_end(estimator=estimator, X=X, reconstruction_attributes={})


class _Progress:
    """The tracker that :class:`~skdag._parallel.Workers` calls for each stage."""

    def __init__(self, estimator: BaseEstimator, context: CallbackContext, verbose: int) -> None:
        self.estimator, self.context, self.verbose = estimator, context, verbose
        self.bars: dict[str, Any] = {}

    def __call__(self, stage: str, results: Iterable[Any], total: int) -> Iterator[Any]:
        """Pass on the results of a stage, and report each as a task."""
        bar = self._bar(stage, total) if self.verbose else None
        context = self.context.subcontext(stage, max_subtasks=total)
        context.call_on_fit_task_begin(estimator=self.estimator)
        pending = iter(results)
        for _ in range(total):
            step = context.subcontext("step").call_on_fit_task_begin(estimator=self.estimator)
            yield next(pending)
            step.call_on_fit_task_end(estimator=self.estimator)
            if bar is not None:
                bar.update()
        yield from pending  # lets joblib finish
        if bar is not None:
            bar.refresh()
        context.call_on_fit_task_end(estimator=self.estimator)

    def close(self) -> None:
        """Leave each bar as it stands."""
        for bar in self.bars.values():
            bar.close()

    def _bar(self, stage: str, total: int) -> Any:
        """Return the stage's bar. A stage that runs again lengthens it."""
        from tqdm.auto import tqdm  # on import it may warn, in a notebook without widgets

        if stage in self.bars:
            self.bars[stage].total += total
        else:
            self.bars[stage] = tqdm(desc=stage, total=total, unit="step")
        return self.bars[stage]
