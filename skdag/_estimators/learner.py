"""Search a table that may have missing cells."""

from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skdag._estimators.pooling import pool
from skdag._graph.constraints import Constraints
from skdag._hidden import Factors
from skdag._input.names import listing, warn
from skdag._missing import Completions, UnseenPairs, shrunken_mean
from skdag._parallel import Workers
from skdag._table import EncodedTable
from skdag._traits import with_traits
from skdag.data import Dataset
from skdag.independence import CITest
from skdag.neighborhood import NeighborhoodSelector, ScreeningSelector
from skdag.search import OrderSearch, Problem, Search, Structure
from skdag.search._order.chains import MIN_AGREEMENT
from skdag.search._order.readings import among_rates
from skdag.search._order.search import quick_graph


class Learner(NamedTuple):
    """An estimator's plug-ins, ready to run."""

    selector: NeighborhoodSelector
    ci_test: CITest
    search: Search
    alpha: float
    n_searches: int = 1  # that share the work of one fit

    def learn(
        self, table: EncodedTable, seed: int, workers: Workers, at_most: int | None = None
    ) -> tuple[Dataset, Structure]:
        """Search completions of the table. Return the last one, and the pooled result."""
        unseen, plug_ins = UnseenPairs(table), (self.selector, self.ci_test, self.alpha)
        # The mean of a few completions does not even them out, so they must not follow the seed.
        own_seed = seed * (self.n_searches > 1)
        completions = Completions(table, unseen.constraints, own_seed, workers, at_most)
        n_searches, constraints = self.n_searches * len(completions), unseen.constraints

        def search(data: Dataset, number: int, last: Factors | None = None) -> Structure:
            problem = Problem(
                with_traits(data), *plug_ins, constraints, seed + number, workers, n_searches, last
            )
            if data.depths is not None:  # else any search would join what the depth leaves
                problem = among_rates(problem)
            return self.search.search(problem)

        data = completions.first(self.look_for_factors)
        found = search(data, 0)
        structures = [] if completions.is_off_curves(data, found) else [found]
        for number in range(1, max(len(completions), 2 - len(structures))):
            data = completions.after(data, found)
            found = search(data, number, found.factors)
            structures.append(found)
        posteriors = shrunken_mean([each.posteriors for each in structures], constraints)
        return data, unseen.leave_open(pool(structures, constraints, posteriors), data)

    def look_for_factors(self, data: Dataset, constraints: Constraints) -> Factors | None:
        """Return the hidden factors, if the search allows for any and a quick graph shows signs."""
        if not isinstance(self.search, OrderSearch):
            return None
        problem = Problem(data, ScreeningSelector(), self.ci_test, self.alpha, constraints)
        return self.search.find_factors(problem, quick_graph(problem))

    def find_factors(self, data: Dataset, constraints: Constraints) -> Factors | None:
        """Return a table's hidden factors, without a graph."""
        search = self.search if isinstance(self.search, OrderSearch) else OrderSearch()
        problem = Problem(data, self.selector, self.ci_test, self.alpha, constraints)
        return search.find_factors(problem)

    def report_limits(self, structure: Structure, nodes: np.ndarray) -> None:
        """Warn if a whole fit's nodes lacked room for parents, or its chains agree too little."""
        if structure.crowded:
            warn(
                f"{listing(nodes[list(structure.crowded)].tolist())} would take more parents than "
                "there is room for, so edges into them are missing, and others may stand in. "
                "Parents may fill 300 encoded columns, and half as many as there are rows; those "
                "of a categorical column fewer. Merge levels, summarise the causes, or add rows."
            )
        agreement = structure.chain_agreement
        if agreement < getattr(self.search, "min_agreement", MIN_AGREEMENT):
            warn(
                f"The chains agree on only {agreement:.1%} of their edge probability, so the "
                "probabilities are rough. Raise the search's n_chains or n_sweeps.",
                ConvergenceWarning,
            )
