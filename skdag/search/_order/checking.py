"""Check the node models once for each table, and decide what all its runs doubt."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from skdag._confounding.slots import causes_in
from skdag._misfit import check_nodes, find_doubts
from skdag._score.scoring import Fits
from skdag._score.space import Space, parent_tuples
from skdag.data import Dataset
from skdag.data._doubts import Doubts

_N_SCREENED = 16  # nodes, where a look has found no sign of curves or of shaped noise


class Pilot(NamedTuple):
    """A graph that is good under the full score, and what it was scored with."""

    graph: np.ndarray
    space: Space
    fits: Fits


def check_models(
    data: Dataset, optimum: np.ndarray, has_signs: bool, run_pilot: Callable[[], Pilot]
) -> Doubts | None:
    """Screen the nodes of a linear optimum, and if they fail, judge by a pilot run.

    A reversed arrow fails the checks even where the models are right, and a linear optimum has
    many.
    """
    has_looked = data.sample.is_independent
    if has_looked and not (has_signs or len(data.codes)):
        return None
    nodes = range(data.n_nodes)
    screened = nodes if has_signs else nodes[:: -(-data.n_nodes // _N_SCREENED)]
    misfit = check_nodes(data, parent_tuples(optimum), screened)
    if not (misfit.is_general or misfit.fails.any()):
        return None
    pilot = run_pilot()
    misfit = check_nodes(data, parent_tuples(pilot.graph), nodes)
    return find_doubts(data, misfit, *pilot)


def measure_misfit(data: Dataset, dag: csr_array) -> np.ndarray:
    """Return ``Structure.misfit``. The pilot's graph may have put a failure at the wrong end."""
    parents = causes_in(data, dag)
    return check_nodes(data, parents, range(data.n_nodes)).by_node(data.n_nodes)
