"""Edge frequencies over resamples of the rows."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.callback import with_callbacks
from sklearn.utils import check_scalar

from skdag._estimators.atomic import atomic
from skdag._estimators.base import BaseDAG
from skdag._estimators.fitted import FittedDAG
from skdag._estimators.learner import Learner
from skdag._estimators.mixed import MixedDAG
from skdag._estimators.parameters import (
    ComponentsMixin,
    Seed,
    check_execution,
    check_fraction,
    draw_seed,
)
from skdag._estimators.pooling import pool, renumber
from skdag._estimators.progress import reporting_workers
from skdag._estimators.resampling import Resampler
from skdag._input import track_columns
from skdag._missing import Completions, UnseenPairs
from skdag._parallel import Workers
from skdag._table import EncodedTable
from skdag.search import Structure


class BootstrapDAG(ComponentsMixin, FittedDAG):
    """Average an estimator's graphs over resamples of the rows.

    A posterior trusts the model. Frequencies over resamples also show what depends on a few
    rows, so they are the safer guide where the model fits badly. The fitted attributes are those
    of :class:`MixedDAG`: ``edge_posteriors_`` is the mean over the resamples, ``adjacency_`` holds
    the pairs above one half, and effects and node models come from all rows.

    Parameters
    ----------
    estimator : MixedDAG or SurrogateInterventionDAG, default=None
        What to run on each resample. None is ``MixedDAG()``. Its own ``random_state``,
        ``n_jobs`` and ``verbose`` give way to those below.
    n_resamples : int, default=50
        The number of resamples.
    max_samples : float, default=0.632
        The share of the rows, or of the groups, that each resample draws. Of a series, it draws
        one stretch.
    replace : bool, default=False
        Whether to draw with replacement. A repeated row passes for new evidence, so the
        classical bootstrap (``max_samples=1.0, replace=True``) finds edges in noise.
    random_state : int, Generator, RandomState or None, default=0
        Controls the resamples and their searches.
    n_jobs : int, default=None
        The number of joblib workers, each of which takes whole resamples.
    verbose : int, default=0
        1 shows a progress bar.

    Examples
    --------
    >>> import numpy as np
    >>> from skdag import BootstrapDAG, MixedDAG
    >>> chain = np.random.default_rng(0).normal(size=(300, 3)).cumsum(axis=1)
    >>> model = BootstrapDAG(MixedDAG(), n_resamples=10).fit(chain)
    >>> model.pdag_.tolist()
    [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    """

    _components: ClassVar[Mapping[str, tuple[type, type]]] = {"estimator": (BaseDAG, MixedDAG)}

    def __init__(
        self,
        estimator: BaseDAG | None = None,
        *,
        n_resamples: int = 50,
        max_samples: float = 0.632,
        replace: bool = False,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_resamples = n_resamples
        self.max_samples = max_samples
        self.replace = replace
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    @with_callbacks
    def fit(self, X: Any, y: None = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search each resample, and pool the results.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The table, as ``estimator`` takes it.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_rows,) or column name, default=None
            Survey weights of any scale, or the counts of a frequency table of categories.
        groups : array-like of shape (n_rows,) or column name, default=None
            The subject of each row, for repeated measures. A resample then draws whole subjects.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_scalar(self.n_resamples, "n_resamples", Integral, min_val=1)
        check_scalar(self.replace, "replace", (bool, np.bool_))
        check_fraction(self.max_samples, "max_samples", closed="right")
        check_execution(self.n_jobs, self.verbose)
        seed, estimator = draw_seed(self.random_state), self._component("estimator")
        learner = estimator._learner(seed)._replace(n_searches=self.n_resamples)
        unpacked = estimator._unpack(X, sample_weight, groups)
        encoder, table = estimator._encode(unpacked, sample_weight, groups, container=X)
        track_columns(self, unpacked, reset=True)
        seeds = np.random.default_rng(seed).integers(2**30, size=self.n_resamples).tolist()
        unseen = UnseenPairs(table)
        unseen.report()

        with reporting_workers(self, X) as workers:
            completions = Completions(table, unseen.constraints, seed, workers)
            data = completions.first(learner.look_for_factors)
            shared = table, learner, Resampler(data.sample, self.max_samples, self.replace)
            structures = workers.map("Resampling", _search_resample, seeds, *shared)
            pooled = pool(structures, table.constraints)
            if pooled.factors is not None:  # those of a resample are in terms of its own columns
                pooled = replace(pooled, factors=learner.find_factors(data, unseen.constraints))
            table, data = table.given(pooled, data)
            self._conclude(encoder, table, data, pooled, seed)
        learner.report_limits(self._structure, self.nodes_)
        return self


def _search_resample(
    table: EncodedTable, learner: Learner, resampler: Resampler, seed: int
) -> Structure:
    rng = np.random.default_rng(seed)
    resample, kept = table.take(resampler.draw(rng))
    while not resample.instruments:  # no node varies in these rows
        resample, kept = table.take(resampler.draw(rng))
    # The mean over the resamples is one over their completions too.
    _, structure = learner.learn(resample, seed, Workers(n_jobs=1), at_most=1)
    return renumber(structure, kept, len(table.instruments))
