"""Check an adjusted estimate against the node's instruments, and follow them if they differ.

The part of the node that its instruments leave unexplained carries whatever confounds it. Added to
the regression as a control function, it turns the node's coefficient into the two-stage estimate,
and its own coefficient tests for confounding (Durbin, Wu and Hausman). For a linear outcome this
is two-stage least squares; for the others, two-stage residual inclusion.
"""

import numpy as np
from scipy.special import stdtr

from skdag.effects._adjustment import Adjustments
from skdag.effects._incomplete import fit_incomplete
from skdag.effects._regressions import Fit, LinearRegression, Regression, complete_rows
from skdag.effects._variables import stack


def fit_instrumented(regression: Regression, adjustments: Adjustments) -> list[Fit]:
    """Return the two-stage fits if they contradict the adjusted one, and otherwise none."""
    if not adjustments.instruments or len(adjustments.node.columns) != 1:
        return []
    design = adjustments.design(0)
    node, controls = design[0], design[1:]
    predictors = np.vstack([np.ones_like(node), stack(adjustments.instruments), controls])
    rows, weights = complete_rows(np.vstack([node, predictors])), regression.sampling.weights
    if len(rows) <= len(predictors) + 1:
        return []
    roots = np.ones(len(rows)) if weights is None else np.sqrt(weights[rows])
    moved = np.linalg.lstsq((predictors[:, rows] * roots).T, node[rows] * roots)[0] @ predictors
    left = node - moved
    design = np.vstack([node, left, controls])
    fits = fit_incomplete(regression, design, 2)
    statistic = abs(fits[0].coefficients[1] / fits[0].standard_errors[1])
    if not 2 * stdtr(fits[0].degrees(1), -statistic) < adjustments.significance:
        return []
    # The first stage's own error reaches the estimate through the control's coefficient.
    first_stage = LinearRegression(left, regression.sampling).fit(np.vstack([moved, controls]), 1)
    return [
        fit._replace(
            design=design,
            standard_errors=np.hypot(
                fit.standard_errors[:1], fit.coefficients[1] * first_stage.standard_errors[0]
            ),
        )
        for fit in fits
    ]
