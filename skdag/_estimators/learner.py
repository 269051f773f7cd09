"""Search a table that may have missing cells."""

from typing import NamedTuple

from skdag._estimators.pooling import pool
from skdag._missing import complete, discount
from skdag._parallel import Workers
from skdag._table import Table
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

    def learn(self, table: Table, seed: int, workers: Workers) -> tuple[Dataset, Structure]:
        """Search each completion of the table. Return the last one, and the pooled result."""
        structures = []
        for number, data in enumerate(complete(table, seed, workers)):
            plug_ins = self.selector, self.ci_test, self.alpha
            problem = Problem(data, *plug_ins, table.constraints, seed + number, workers)
            structures.append(discount(self.search.search(problem), table, data))
        return data, pool(structures, table.constraints)
