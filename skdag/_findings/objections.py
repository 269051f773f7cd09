"""The arrows that a given graph lacks.

One missing arrow breaks many of the independences that a graph implies. So instead of testing each,
a search adds arrows to the graph, and each is tested given its target's other parents.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from skdag._findings.association import measure, other_parents
from skdag._findings.edges import retest_with_terms
from skdag._findings.imputations import Imputations
from skdag._graph.sparse import from_arrows, parent_lists, to_arrows
from skdag.independence import FisherZTest
from skdag.neighborhood import ScreeningSelector
from skdag.search import OrderSearch, Problem


def missing_arrows(
    imputations: Imputations, graph: csr_array, alpha: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the arrows that the data need, and their p-values adjusted for all absent pairs.

    ``graph`` runs over all variables, and the table's constraints require its arrows.
    """
    data, constraints = imputations.data, imputations.table.constraints
    problem = Problem(data, ScreeningSelector(), FisherZTest(), 0.05, constraints, seed)
    found = OrderSearch(n_factors=0, confounding=False).search(problem)
    arrows = to_arrows(found.dag)
    arrows = arrows[~constraints.requires(*arrows.T)]
    if not len(arrows):
        return arrows, np.empty(0)
    parents = parent_lists(graph + from_arrows(arrows, data.n_variables))
    n_absent = data.n_nodes * (data.n_nodes - 1) / 2 - len(constraints.required)
    p_values = measure(imputations, arrows, other_parents(arrows, parents)).p_values
    if found.terms:
        table = replace(imputations.table, terms=found.terms)
        curved = replace(imputations, table=table, data=data.with_terms(found.terms))
        retest_with_terms(curved, arrows, parents, p_values)
    p_values *= n_absent
    return arrows[p_values < alpha], p_values[p_values < alpha]
