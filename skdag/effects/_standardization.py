"""The average effect of one exposure, by regression standardisation with propensity weights.

The outcome model is fitted with each row weighted by the inverse of the chance of its own level of
the exposure. Its predictions for every row at every level are then averaged. With a canonical link,
this is consistent if either the outcome's or the exposure's model is right (Robins et al., 2007).

The usual errors of doubly robust estimators need both models to be right. These come from the
sandwich of all three steps together, and so need only one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from skdag._input.sampling import Sampling
from skdag.effects._linearization import linearize_glm
from skdag.effects._regressions import CoxRegression, Fit
from skdag.effects._sandwich import Linearization, contrast_errors, inverse_root
from skdag.effects._variables import Predictor

_ROWS_PER_TERM = 10  # that each level needs before it gets slopes of its own, or squares
_LEAST_NEW = 1e-4  # the variance that a term must add to the other columns
_STEP = 1e-4  # of a continuous exposure, in standard deviations


class Link(NamedTuple):
    """The mean as a function of the linear predictor, and its slope as one of the mean."""

    family: str
    mean: Callable[[np.ndarray], np.ndarray]
    slope: Callable[[np.ndarray], np.ndarray]


IDENTITY = Link("Gaussian", np.positive, np.ones_like)
LOGIT = Link("Binomial", expit, lambda mean: mean * (1 - mean))
LOG = Link("Poisson", np.exp, np.positive)


class Study:
    """The complete rows of an exposure and its confounders, with the exposure's model.

    Arrays hold one column a row. ``terms`` spans the confounders' curves and products, whose slopes
    all levels share. ``n_informative`` is the number of events, or else of rows.
    """

    def __init__(
        self,
        exposure: Predictor,
        confounders: np.ndarray,
        terms: np.ndarray,
        sampling: Sampling,
        rows: np.ndarray,
        n_informative: float,
    ) -> None:
        self.exposure, self.rows, self.columns = exposure, rows, exposure.columns[:, rows]
        given, groups, are_counts = sampling.take(rows)
        self.weights = np.ones(len(rows)) if given is None else given / given.mean()
        self.groups = np.arange(len(rows)) if groups is None else groups
        self.n_rows = len(rows)
        if are_counts and given is not None and groups is None:
            self.n_rows = round(given.sum())
        self.is_categorical = exposure.levels[0] is not None

        self.codes = np.zeros(len(rows), dtype=np.intp)
        if self.is_categorical:
            self.columns = (self.columns > 0).astype(np.float64)
            self.codes = (np.arange(1, len(self.columns) + 1) @ self.columns).astype(np.intp)
        room = np.bincount(self.codes).min() * n_informative / len(rows) / _ROWS_PER_TERM
        self._modifiers = _with_squares(confounders[:, rows], room)
        self.confounders = np.vstack([self._modifiers, _beyond(terms[:, rows], self._modifiers)])
        self.interacts = self.is_categorical and len(self._modifiers) <= room and self._all_vary()

        self.chances, self._gradients = np.ones(len(rows)), np.empty((len(rows), 0))
        self._information, self.all_chances = np.empty((0, 0)), np.ones((len(rows), 1))
        if self.is_categorical and len(self.confounders):
            self._fit_propensity()
        self.balancing = self.weights / self.chances / np.mean(self.weights / self.chances)

    def _all_vary(self) -> bool:
        """Tell whether the rows of each level determine slopes of their own."""
        exog = np.vstack([np.ones(len(self.codes)), self._modifiers])
        parts = (exog[:, self.codes == code] for code in range(len(self.columns) + 1))
        return all(np.linalg.matrix_rank(own) == np.linalg.matrix_rank(exog) for own in parts)

    def _fit_propensity(self) -> None:
        # The slight ridge only keeps a level that a confounder rules out from diverging. Heavy rows
        # weaken it, since its parameter has another name in each version of scikit-learn.
        logit = LogisticRegression(solver="newton-cholesky")
        logit.fit(self.confounders.T, self.codes, 100 * self.weights)
        chances = logit.predict_proba(self.confounders.T)
        self.all_chances, self.chances = chances, chances[np.arange(len(chances)), self.codes]
        exog = np.vstack([np.ones(len(chances)), self.confounders]).T
        later = chances[:, 1:]
        self._gradients = np.hstack([exog * own[:, None] for own in self.columns - later.T])
        self._information = np.block(
            [
                [
                    (exog.T * (self.weights * own * ((j == k) - other))) @ exog
                    for k, other in enumerate(later.T)
                ]
                for j, own in enumerate(later.T)
            ]
        )

    def mean_differences(self, outcome: np.ndarray, links: list[Link]) -> Fit:
        """Return the change in the mean outcome, under the link that fits best."""
        outcome, design = outcome[self.rows], self._design(self.columns)
        fits = {own: linearize_glm(design, outcome, self.balancing, own.family) for own in links}

        def misfit(link: Link) -> float:
            residuals = outcome - _predict(link, fits[link], design)[0]
            return float(self.balancing @ residuals**2)

        link = min(links, key=misfit)
        if self.is_categorical:
            levels = np.eye(len(self.columns) + 1)[:, 1:, None] * np.ones(len(outcome))
            settings, unit = list(levels), 1.0
        else:
            settings = [self.columns - _STEP / 2, self.columns + _STEP / 2]
            unit = _STEP * self.exposure.scales[0]
        predictions = (_predict(link, fits[link], self._design(own)) for own in settings)
        shares = self.weights / len(outcome)
        means, gradients = zip(*((mean, own @ shares) for mean, own in predictions), strict=True)
        changes, contrasts = ((np.array(own[1:]) - own[0]) / unit for own in (means, gradients))
        effects = changes @ shares
        # The rows that are averaged over are a sample too.
        deviations = (changes - effects[:, None]) * shares
        extra = deviations.T @ np.linalg.pinv(contrasts).T @ fits[link].information
        return self._conclude(effects, fits[link], contrasts, extra)

    def log_hazard_ratios(self, regression: CoxRegression) -> Fit:
        """Return the coefficients of a Cox model that is both weighted and adjusted."""
        design = np.vstack([self.columns, self.confounders])
        fit = regression._linearize(design, self.rows, self.balancing)
        if fit is None:
            raise ValueError("The complete rows hold too few events for a Cox model.")
        contrasts = np.eye(len(self.columns), len(fit.coefficients), k=1)
        contrasts /= 1.0 if self.is_categorical else self.exposure.scales[0]
        return self._conclude(contrasts @ fit.coefficients, fit, contrasts, 0.0)

    def _design(self, exposure: np.ndarray) -> np.ndarray:
        products = [own * self._modifiers for own in exposure] if self.interacts else []
        return np.vstack([exposure, self.confounders, *products])

    def _conclude(
        self,
        effects: np.ndarray,
        fit: Linearization,
        contrasts: np.ndarray,
        extra: np.ndarray | float,
    ) -> Fit:
        # Fitted weights balance away the part of the scores that the exposure's model explains.
        slopes = np.linalg.pinv(self._information, hermitian=True) @ self._gradients.T @ fit.scores
        scores = fit.scores - (self._gradients * self.weights[:, None]) @ slopes + extra
        errors, degrees = contrast_errors(
            fit._replace(scores=scores), self.balancing, self.groups, contrasts
        )
        # A contrast that leaves the span of the design has no estimate.
        span = inverse_root(fit.information)
        lost = contrasts - contrasts @ span @ span.T @ fit.information
        is_determined = np.abs(lost).max(axis=1) < 1e-4 * np.abs(contrasts).max(axis=1)
        errors = np.where(is_determined, errors * np.sqrt(len(self.rows) / self.n_rows), np.nan)
        return Fit(effects, errors, self.n_rows, degrees)


def _predict(link: Link, fit: Linearization, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's mean, and its gradient in the coefficients."""
    exog = np.vstack([np.ones(design.shape[1]), design])
    mean = link.mean(fit.coefficients @ exog)
    return mean, exog * link.slope(mean)


def _beyond(terms: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return uncorrelated standard columns that span what some terms add to others."""
    known = np.vstack([np.ones(known.shape[1]), known])
    left = terms - np.linalg.lstsq(known.T, terms.T)[0].T @ known
    variances, axes = np.linalg.eigh(left @ left.T / left.shape[1])
    kept = variances > _LEAST_NEW
    return (axes[:, kept] / np.sqrt(variances[kept])).T @ left


def _with_squares(confounders: np.ndarray, room: float) -> np.ndarray:
    """Add the square of each continuous confounder, if there is room for so many terms."""
    curved = confounders[[len(np.unique(own)) > 2 for own in confounders]]
    if not len(curved) or len(confounders) + len(curved) > room:
        return confounders
    # Past the outer hundredths a parabola goes on straight, so that a stray value cannot steer it.
    inner = curved.clip(*np.quantile(curved, [0.01, 0.99], axis=1, keepdims=True))
    squares = inner * (2 * curved - inner)
    return np.vstack([confounders, squares - squares.mean(axis=1, keepdims=True)])
