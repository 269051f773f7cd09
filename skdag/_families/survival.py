"""Censored times to an event: Cox's proportional hazards model.

A node's value holds both halves of a row's follow-up. Its size is one plus the time, as a share of
the longest, and it is negative if the row was censored. Its stand-in is the martingale residual,
whose correlation with another column is the log-rank statistic.
"""

import math
from collections.abc import Hashable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtr

from skdag._families.base import AmountModel, Family, NodeModel
from skdag._families.cox import CoxWork, FollowUp, fit_cox, maximize
from skdag._families.index import INTERCEPT, RIDGE, SEARCH_TOLERANCE, begin_summary, summarize_index
from skdag._families.newton import MAXIMUM, Newton
from skdag._families.summary import GAIN, Fitter
from skdag._linear.lambdas import GramWork
from skdag._numba.compile import detached
from skdag.data import Dataset

_MAX_LOG_RISK = 30.0


def pack(times: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Return the values of times, as shares of the longest, and of events that are 1, 0 or NaN."""
    return (2.0 * events - 1) * (1 + times)


def unpack(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return times and events. Ties survive the rounding errors of a standardisation."""
    return np.round(np.abs(values) - 1, 12).clip(0), values > 0


class Hazard(NamedTuple):
    """A cumulative hazard that steps at each time of an event."""

    times: np.ndarray
    totals: np.ndarray

    @classmethod
    def fit(
        cls, times: np.ndarray, events: np.ndarray, weights: np.ndarray, risks: np.ndarray | float
    ) -> "Hazard":
        """Estimate it for a risk of one, with Efron's treatment of ties."""
        distinct, places = np.unique(times, return_inverse=True)
        at_risk = np.cumsum(np.bincount(places, weights * risks)[::-1])[::-1]
        dead = np.sort(places[events])
        n_dead, dying, dead_weight = (
            np.bincount(places, events * own)[dead] for own in (1.0, weights * risks, weights)
        )
        gone = (np.arange(len(dead)) - np.searchsorted(dead, dead)) / n_dead
        steps = dead_weight / n_dead / (at_risk[dead] - gone * dying)
        is_last = np.diff(dead, append=-1) != 0
        return cls(distinct[dead[is_last]], np.cumsum(steps)[is_last])

    def at(self, times: np.ndarray) -> np.ndarray:
        return np.append(0.0, self.totals)[np.searchsorted(self.times, times, side="right")]

    def reaching(self, totals: np.ndarray) -> np.ndarray:
        """Return the first time at which it is so high, or infinity."""
        return np.append(self.times, np.inf)[np.searchsorted(self.totals, totals)]

    def smoothed(self) -> "Hazard":
        """Return the knots of a broken line through it, with about as many events on each piece."""
        n_pieces = math.ceil(len(self.times) ** (1 / 3))  # the rate at which a histogram is best
        ends = np.ceil(np.arange(1, n_pieces + 1) * len(self.times) / n_pieces).astype(int) - 1
        ends = ends[self.times[ends] > 0]
        if not len(ends):
            return Hazard(np.arange(2.0), np.arange(2.0))
        return Hazard(np.append(0.0, self.times[ends]), np.append(0.0, self.totals[ends]))


def martingale_residuals(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each row's event, less the events that a row of average risk expects in its time."""
    times, events = unpack(values)
    return events - Hazard.fit(times, events, weights, 1.0).at(times)


def _sorted_follow_up(data: Dataset, node: int) -> tuple[np.ndarray, FollowUp]:
    times, events = unpack(data.unadjusted.given_values[node])
    rows = np.lexsort([events, -times])
    return rows, FollowUp(times[rows], events[rows], np.zeros_like(rows), data.row_weights[rows])


def fit_hazards(data: Dataset, node: int, given: Sequence[int]) -> Newton:
    """Regress a survival node on some variables and the adjusters."""
    rows, follow_up = _sorted_follow_up(data, node)
    design = np.vstack([data.block(*given).T, data.adjusters]).take(rows, axis=1)
    work = CoxWork.allocate(len(design))
    fit_cox(work, design, follow_up, RIDGE)
    return work.newton


@detached
def _summarize(
    work: GramWork, fitter: Fitter, node: int, parents: np.ndarray, out: np.ndarray
) -> float:
    """The slopes take the places that ``index.py`` gives them, with the hazard as the intercept."""
    size, first = begin_summary(work, fitter, node, parents, out)
    if size == 0:
        return out[GAIN]
    whole, columns, sums = fitter.logit.newton, work.columns[:size], fitter.cells.sums
    for index in range(size + 2):
        whole.coefficients[index] = whole.information[index, 0] = whole.information[index, 1] = 0.0
    slopes = Newton(
        whole.coefficients[2:],
        whole.gradient[2:],
        whole.step[2:],
        whole.information[2:, 2:],
        whole.progress,
    )
    at_risk, dying = sums[: size + 1, : size + 1], sums[: size + 1, size + 1 : 2 * size + 2]
    cox = CoxWork(slopes, fitter.logit.rows[0, :size], fitter.logit.rows[1, :size], at_risk, dying)
    own = fitter.responses[fitter.response_rows[node] :]
    follow_up = FollowUp(own[1], own[2], own[3], own[4])
    maximize(cox, fitter.rows.predictors, columns, own[0], follow_up, RIDGE, SEARCH_TOLERANCE)
    out[GAIN], n_events = whole.progress[MAXIMUM] - fitter.baselines[node], 0.0
    for row in range(len(follow_up.events)):
        n_events += follow_up.events[row] * follow_up.weights[row]
    whole.information[0, 0] = 1.0
    whole.information[INTERCEPT, INTERCEPT] = math.sqrt(max(n_events, 1.0))
    summarize_index(whole, work.starts, parents, first, fitter.rows.size, out)
    return out[GAIN]


class FollowUps(NamedTuple):
    """The distributions of a survival node's values, at some relative risks."""

    risks: np.ndarray
    model: "SurvivalNode"

    def log_density(self, values: np.ndarray) -> np.ndarray:
        """Return the log chance of living so long, and for an event also the log of its hazard.

        When a row was censored says nothing about its risk, so that has no part in it.
        """
        model = self.model
        times, events = unpack(values * model.scale + model.mean)
        knots, totals = model.hazard.smoothed()
        piece = np.searchsorted(knots[1:-1], times)  # the last goes on for ever
        rates = (np.diff(totals) / np.diff(knots))[piece]
        total = totals[piece] + rates * (times - knots[piece])
        return events * np.log(rates * self.risks / model.longest) - total * self.risks

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Draw among the times that were seen."""
        model, (own, others) = self.model, rng.exponential(size=(2, *self.risks.shape))
        death, loss = model.hazard.reaching(own / self.risks), model.censoring.reaching(others)
        events = np.where(np.isinf(death) & np.isinf(loss), model.ends_in_event, death <= loss)
        values = pack(np.minimum(death, loss).clip(max=model.end), events)
        return (values - model.mean) / model.scale

    def grid(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return times of an event, each with the span of time that it stands for."""
        model, shares = self.model, ndtr(scores)
        middles = (shares[1:] + shares[:-1]) / 2
        times = model.hazard.reaching(-np.log1p(-middles) / self.risks)
        values = (pack(times.clip(max=model.end), np.isfinite(times)) - model.mean) / model.scale
        return values, np.diff(shares, axis=0) / np.exp(self.log_density(values)).clip(1e-300)


class SurvivalNode(AmountModel):
    """Cox's model, with Breslow's baseline hazard, and censoring that is the same for all rows."""

    def __init__(self, data: Dataset, node: int, given: Sequence[int], family: "Survival") -> None:
        super().__init__(data, given)
        fit = fit_hazards(data, node, given)
        self.coefficients, self.factor = fit.coefficients, np.tril(fit.information)
        self.mean, self.scale, self.longest = data.means[node], data.scales[node], family.longest
        (times, events), weights = unpack(data.given_values[node]), data.row_weights
        self.hazard = Hazard.fit(times, events, weights, self._risks(data.block(*given)))
        self.end, self.ends_in_event = times.max(), events[times == times.max()].all()
        # Nodes with one time compete. Only the first of them draws the censoring that they share.
        rivals = [v for v in data.given_values if data.families[v].time == family.time]
        is_lost = np.all([data.given_values[v] < 0 for v in rivals], axis=0) & (node == rivals[0])
        # At a tie the event comes first, so that row is no longer at risk of being censored.
        self.censoring = Hazard.fit(times - 1e-13 * ~is_lost, is_lost, weights, 1.0)

    def _risks(self, design: np.ndarray) -> np.ndarray:
        return np.exp((design @ self.coefficients).clip(-_MAX_LOG_RISK, _MAX_LOG_RISK))

    def draw(self, data: Dataset, rng: np.random.Generator) -> Self:
        """Draw the slopes from the Laplace approximation."""
        drawn, noise = copy(self), rng.normal(size=len(self.factor))
        drawn.coefficients = self.coefficients + solve_triangular(self.factor.T, noise)
        return drawn

    def predict(self, inputs: np.ndarray) -> FollowUps:
        return FollowUps(self._risks(self.design(inputs)), self)


@dataclass(frozen=True, eq=False)
class Survival(Family):
    """A time to an event, which may be censored."""

    time: Hashable  # the column's name
    longest: float  # the time that a value of two stands for

    name = "survival"
    summarizer = staticmethod(_summarize)

    def stand_in(self, values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return martingale_residuals(values, np.ones(len(values)) if weights is None else weights)

    def response(self, data: Dataset, node: int) -> np.ndarray:
        rows, follow_up = _sorted_follow_up(data, node)
        return np.vstack([rows, *follow_up])

    def baseline(self, data: Dataset, node: int) -> float:
        return float(fit_hazards(data, node, ()).progress[MAXIMUM])

    def fit(
        self,
        data: Dataset,
        node: int,
        parents: list[int],
        covariates: list[int],
        variant: int | None,
    ) -> NodeModel:
        return SurvivalNode(data, node, parents + covariates, self)
