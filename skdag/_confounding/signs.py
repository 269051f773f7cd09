"""A cheap look at a graph for signs of hidden causes.

An arrow ``a -> b`` passes on to ``b`` whatever acts on ``a``, and a hidden cause of the two does
not. So each cause ``p`` of ``a`` is a witness. The arrow makes it independent of ``b`` given
``a``. A confounded pair makes it independent of ``b`` without ``a``. An error in the measurement
of ``a`` leaves some of the path open. Each account may be excused, at the price of one more edge
from ``p`` to ``b``. An arrow whose source has no cause has no witness, and says nothing.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logsumexp, softmax

from skdag._confounding.associations import measure
from skdag._confounding.sampler import ERROR_SPREAD
from skdag._confounding.slots import causes_in
from skdag._families.cell_regression import VARIANCES_ONLY
from skdag._graph.constraints import Constraints
from skdag._graph.sparse import from_arrows, to_arrows
from skdag._score.variants import choose_models
from skdag.data import Dataset

# Where either kind of hidden cause is present, each of these values is equally likely.
_PAIR_SHARES = np.geomspace(0.05, 0.95, 12)  # of the edges
_ERROR_SHARES = np.geomspace(0.04, 0.5, 12)  # of a variable's variance
_PRIOR_LOG_ODDS = -4.0  # clean simulated tables give log Bayes factors above 3 about once in 30
# Where the models fail, so do linear witnesses. Most real tables give log Bayes factors below 15,
# and allowing for pairs there removed no wrong calls. Those with known hidden causes give over 30.
_WEIGHT_IN_DOUBT = 0.2
NEGLIGIBLE = 0.2  # a chance of hidden causes that is not worth sampling


class Signs(NamedTuple):
    """What a graph's witnesses say."""

    chance: float  # that hidden causes of either kind are common enough to matter
    chance_of_pairs: float  # that unmeasured ones are
    error_share: float  # expected, of a variable's variance


def look_for_signs(data: Dataset, dag: csr_array, constraints: Constraints) -> Signs:
    """Weigh a graph against one in which some arrows are pairs, and one with noisy variables."""
    arrows = to_arrows(dag)
    arrows = arrows[~constraints.requires(*arrows.T)]
    signs = _hear_witnesses(data, dag, arrows)
    if signs.chance < NEGLIGIBLE or data.doubts.is_general:
        return signs
    # With no hidden cause, linear adjustment leaves paths open into a node that is not linear.
    choices = choose_models(data, from_arrows(to_arrows(dag), data.n_variables))
    nonlinear = [*choices.terms] + [
        node
        for node, variant in choices.variants.items()
        if data.is_categorical(node) or variant != VARIANCES_ONLY
    ]
    return _hear_witnesses(data, dag, arrows[~np.isin(arrows[:, 1], nonlinear)])


def _hear_witnesses(data: Dataset, dag: csr_array, arrows: np.ndarray) -> Signs:
    causes = causes_in(data, dag)
    owners, ends, with_source, without_source = [], [], [], []
    for number, (source, target) in enumerate(arrows.tolist()):
        # An error in the source also leaks between its children. Those that are joined will do.
        thirds = [v for v in causes[target] if v < data.n_nodes and source in causes[v]]
        for witness in causes[source] + thirds:
            owners.append(-1 if witness in thirds else number)
            ends.append((witness, target))
            with_source.append([v for v in causes[target] if v != witness])
            without_source.append([v for v in with_source[-1] if v != source])
    if not ends:
        return Signs(0.0, 0.0, 0.0)
    size, both = data.size, measure(data, ends * 2, with_source + without_source)
    (gains, gains_without), (leaks, _), (correlations, _) = np.reshape(both, (3, 2, -1))
    # BIC, and odds against the edge that are those of a graph with as many edges as nodes.
    price = data.widths[ends].prod(axis=1) * np.log(size) / 2 + np.log(data.n_nodes)
    as_arrows = np.logaddexp(-size * gains, -price)

    as_pairs = np.logaddexp(-size * gains_without, -price)
    by_arrow = np.bincount(np.add(owners, 1), as_pairs - as_arrows)[1:]
    shares = _PAIR_SHARES[:, None]
    by_pair_share = np.logaddexp(np.log1p(-shares), np.log(shares) + by_arrow).sum(axis=1)

    seen, expected = np.sqrt(size) * correlations, np.sqrt(size) * leaks * _ERROR_SHARES[:, None]
    variances = 1 + ERROR_SPREAD * expected**2
    explained = (seen**2 - (seen - expected) ** 2 / variances - np.log(variances)) / 2
    # Errors are seen in triangles, which a dense graph has anyway: there an edge costs less.
    odds_against = max(math.comb(data.n_nodes, 2) / dag.nnz - 1, 1)
    price += min(np.log(odds_against / data.n_nodes), 0)
    by_witness = np.logaddexp(explained - size * gains, -price) - np.logaddexp(
        -size * gains, -price
    )
    by_error_share = by_witness.sum(axis=1)
    # The children were chosen for being joined, so they would overstate the errors' share.
    error_share = softmax(by_witness[:, np.array(owners) >= 0].sum(axis=1)) @ _ERROR_SHARES

    pairs, errors = (logsumexp(own, b=1 / len(own)) for own in (by_pair_share, by_error_share))
    if data.doubts.is_general:
        pairs, errors = _WEIGHT_IN_DOUBT * pairs, _WEIGHT_IN_DOUBT * errors
    # A table that has hidden causes of one kind is as likely as not to have the other.
    noisy = expit(_PRIOR_LOG_ODDS + errors)
    return Signs(
        float(expit(_PRIOR_LOG_ODDS + np.logaddexp(pairs, errors))),
        float(expit((1 - noisy) * _PRIOR_LOG_ODDS + pairs)),
        float(noisy * error_share),
    )
