"""Search a table that may have missing cells."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sklearn.exceptions import ConvergenceWarning

from skdag._estimators.pooling import pool
from skdag._input.names import warn
from skdag._missing import complete, discount
from skdag._parallel import Workers
from skdag._posterior.chains import MIN_AGREEMENT
from skdag._table import EncodedTable
from skdag.data import Dataset
from skdag.independence import CITest
from skdag.neighborhood import NeighborhoodSelector
from skdag.search import Problem, Search, Structure


class Learner(NamedTuple):
    """An estimator's plug-ins, ready to run."""

    selector: NeighborhoodSelector
    ci_test: CITest
    search: Search
    alpha: float

    def learn(self, table: EncodedTable, seed: int, workers: Workers) -> tuple[Dataset, Structure]:
        """Search each completion of the table. Return the last one, and the pooled result."""
        if not table.missing.any():
            data = table.dataset(table.values)
            return data, self._search(table, data, seed, workers)
        with self.gathering_searches() as structures:
            for number, data in enumerate(complete(table, seed, workers)):
                structures.append(self._search(table, data, seed + number, workers))
        return data, pool(structures, table.constraints)

    def _search(self, table: EncodedTable, data: Dataset, seed: int, workers: Workers) -> Structure:
        data = table.blur_ties(data, seed)
        problem = Problem(
            data, self.selector, self.ci_test, self.alpha, table.constraints, seed, workers
        )
        return discount(self.search.search(problem), table, data)

    @contextmanager
    def gathering_searches(self) -> Iterator[list[Structure]]:
        """Yield a list for the results of several searches, and warn of their chains only once."""
        structures: list[Structure] = []
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*chains agree", ConvergenceWarning)
            yield structures
        agreement = sum(each.chain_agreement for each in structures) / len(structures)
        if agreement < getattr(self.search, "min_agreement", MIN_AGREEMENT):
            warn(
                f"On average the chains agree on only {agreement:.1%} of their edge probability, "
                "so the probabilities are rough. Raise the search's n_sweeps.",
                ConvergenceWarning,
            )
