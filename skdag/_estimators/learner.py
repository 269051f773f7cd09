"""Search a table that may have missing cells."""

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
        structures = []
        for number, data in enumerate(complete(table, seed, workers)):
            structures.append(self._search(table, data, seed + number, workers))
        return data, pool(structures, table.constraints)

    def _search(self, table: EncodedTable, data: Dataset, seed: int, workers: Workers) -> Structure:
        data = table.blur_ties(data, seed)
        problem = Problem(
            data, self.selector, self.ci_test, self.alpha, table.constraints, seed, workers
        )
        return discount(self.search.search(problem), table, data)

    def check_convergence(self, agreement: float) -> None:
        """Warn if the chains of a whole fit agree less than the search asks for."""
        if agreement < getattr(self.search, "min_agreement", MIN_AGREEMENT):
            warn(
                f"The chains agree on only {agreement:.1%} of their edge probability, so the "
                "probabilities are rough. Raise the search's n_sweeps.",
                ConvergenceWarning,
            )
