"""Search a table that may have missing cells."""

from typing import NamedTuple

from sklearn.exceptions import ConvergenceWarning

from skdag._estimators.pooling import pool
from skdag._input.names import warn
from skdag._missing import UnseenPairs, complete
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

    def learn(
        self, table: EncodedTable, seed: int, workers: Workers, at_most: int | None = None
    ) -> tuple[Dataset, Structure]:
        """Search completions of the table. Return the last one, and the pooled result."""
        unseen, structures = UnseenPairs(table), []
        plug_ins = self.selector, self.ci_test, self.alpha
        completions = complete(table, unseen.constraints, seed, workers, at_most)
        for own_seed, data in enumerate(completions, seed):
            blurred = table.blur_ties(data, own_seed)
            problem = Problem(blurred, *plug_ins, unseen.constraints, own_seed, workers)
            structures.append(self.search.search(problem))
        return data, unseen.leave_open(pool(structures, unseen.constraints), data)

    def check_convergence(self, agreement: float) -> None:
        """Warn if the chains of a whole fit agree less than the search asks for."""
        if agreement < getattr(self.search, "min_agreement", MIN_AGREEMENT):
            warn(
                f"The chains agree on only {agreement:.1%} of their edge probability, so the "
                "probabilities are rough. Raise the search's n_sweeps.",
                ConvergenceWarning,
            )
