"""The distribution of one variable's missing cells given everything else in their rows.

It is proportional to the variable's own density times those of its children. That product is
evaluated at each level of a discrete variable, and on a grid for a continuous one.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np
from scipy.special import logsumexp, softmax

from skdag._families.base import NodeModel, gather_inputs
from skdag._families.distributions import (
    Amounts,
    Discrete,
    Distribution,
    Normal,
    Student,
    draw_index,
)
from skdag._network.confounded import ConfoundedNode, predicts_amounts
from skdag._network.terms import KNOTS, WithTerms

# In standard deviations. At this spacing a sum over a normal density is its integral to 8 digits.
_GRID = np.arange(-5.0, 6.0)
_FINE_GRID = np.linspace(-6.0, 4.0, 41)[:, None]  # for amounts, which their children do not narrow
_N_NEWTON_STEPS = 5
# A curved child can leave several narrow modes, anywhere that the variable's own model allows.
_CURVE_REACH, _FINEST_STEP = 4.5, 0.125
_WARY_DF = 5.0  # costs about a tenth of the information if the noise is normal after all
_STEEPEST = 3.0  # a curve's slope, over that of a line that explains as much


class Blanket:
    """Some cells of one variable, with the models and the rest of the rows that bear on them.

    ``table`` has shape (n_variables, n_rows). ``counted``, of the same shape, tells which cells
    of the children to condition on.
    """

    def __init__(
        self,
        models: Sequence[NodeModel],
        variable: int,
        children: Sequence[int],
        table: np.ndarray,
        rows: np.ndarray,
        counted: np.ndarray,
    ) -> None:
        own = models[variable]
        self.prior = own.predict(gather_inputs(own, table, rows))
        self.children = [
            _Child(models[child], child, variable, table, rows, counted[child, rows])
            for child in children
            if counted[child, rows].any()
        ]
        self.n_cells = len(rows)
        self.is_curved = any(child.is_curved for child in self.children)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Draw each cell."""
        if not self.children:
            return self.prior.draw(rng)
        is_linear = not (self.is_curved or any(child.is_discrete for child in self.children))
        if isinstance(self.prior, Normal) and is_linear:
            return self._normal_approximation(self.prior).draw(rng)  # which is then exact
        candidates, spacing = self._candidates(rng.uniform(-0.5, 0.5, self.n_cells))
        chosen = draw_index((self._log_joint(candidates) + np.log(spacing)).T, rng)
        return candidates[chosen, np.arange(self.n_cells)]

    def best(self) -> np.ndarray:
        """Return each cell's mean, or its likeliest value if the mean may be no possible one."""
        candidates, spacing = self._candidates()
        log_joint = self._log_joint(candidates) + np.log(spacing)
        if isinstance(self.prior, Discrete | Amounts):
            return candidates[log_joint.argmax(axis=0), np.arange(self.n_cells)]
        return (softmax(log_joint, axis=0) * candidates).sum(axis=0)

    def log_density(self, values: np.ndarray) -> np.ndarray:
        """Return the log density of one value for each cell."""
        candidates, spacing = self._candidates()
        log_joint = self._log_joint(np.vstack([values, candidates]))
        return log_joint[0] - logsumexp(log_joint[1:] + np.log(spacing), axis=0)

    def _candidates(self, offsets: np.ndarray | float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """Return the values to try, of shape (n_candidates, n_cells), and their spacing."""
        if isinstance(self.prior, Discrete):
            return np.tile(self.prior.support[:, None], self.n_cells), np.ones(self.n_cells)
        if isinstance(self.prior, Amounts):
            return self.prior.grid(_FINE_GRID + offsets * (_FINE_GRID[1] - _FINE_GRID[0]))
        centre, spacing = self._normal_approximation(cast(Normal, self.prior))
        if self.is_curved:
            step = self._curve_step(centre, spacing)
            half = np.ceil(_CURVE_REACH / step)
            steps = np.arange(-half, half + 1)[:, None] + offsets
            return centre + spacing * step * steps, spacing * step
        return centre + spacing * (_GRID[:, None] + offsets), spacing

    def _curve_step(self, centre: np.ndarray, spread: np.ndarray) -> float:
        """Return the width of the narrowest mode that the curved children allow, in spreads."""
        precision = 0.0
        for child in self.children:
            if child.is_curved:
                own = child.predict(centre[None])
                noise = own.scale.min() if isinstance(own, Normal | Student) else 1 / _STEEPEST
                precision += _STEEPEST**2 * max(noise**-2 - 1, 0)
        return max((1 + precision * spread.mean() ** 2) ** -0.5, _FINEST_STEP)

    def _normal_approximation(self, prior: Normal | Student) -> Normal:
        """Combine a continuous variable's own model with those of its continuous children."""
        precision, pull = prior.scale**-2, np.zeros(self.n_cells)
        for child in self.children:
            if not (child.is_discrete or child.is_curved):
                predicted = cast(Normal, child.predict(prior.mean + np.array([[0.0], [1.0]])))
                slope = (predicted.mean[1] - predicted.mean[0]) / predicted.scale[0]
                precision[child.cells] += slope**2
                pull[child.cells] += slope * (child.values - predicted.mean[0]) / predicted.scale[0]
        normal = Normal(prior.mean + pull / precision, precision**-0.5)
        if any(child.is_amount for child in self.children):
            return self._laplace_approximation(normal)
        return normal

    def _laplace_approximation(self, start: Normal) -> Normal:
        """Climb to the mode. Many counts together can pin their parent down, as they do a depth."""
        centre, spread = start
        for _ in range(_N_NEWTON_STEPS):
            below, at, above = self._log_joint(centre + spread * np.c_[[-1.0, 0.0, 1.0]])
            curvature = np.maximum(2 * at - below - above, (spread / start.scale) ** 2)
            step = spread * (above - below) / (2 * curvature)
            centre = centre + step.clip(-1.5 * start.scale, 1.5 * start.scale)
            spread = spread / np.sqrt(curvature)
            if (np.abs(step) < spread).all():  # near enough for a grid of five on each side
                break
        return Normal(centre, spread)

    def _log_joint(self, candidates: np.ndarray, is_wary: bool = False) -> np.ndarray:
        """``is_wary`` gives curved children heavy tails.

        Else one stray child is explained by a parent far out, where few rows hold its curve down.
        """
        total = self.prior.log_density(candidates)
        for child in self.children:
            own = child.predict(candidates)
            if is_wary and child.is_curved and isinstance(own, Student):
                own = Student(own.mean, own.scale * np.sqrt(1 - 2 / _WARY_DF), _WARY_DF)
            total[:, child.cells] += own.log_density(child.values)
        return total


class _Child:
    """A child's model and values, in those of the rows where it counts."""

    def __init__(
        self,
        model: NodeModel,
        child: int,
        parent: int,
        table: np.ndarray,
        rows: np.ndarray,
        counted: np.ndarray,
    ) -> None:
        self.model, self.slot = model, model.given.index(parent)
        self.is_discrete = model.is_discrete
        self.is_curved = isinstance(model, WithTerms | ConfoundedNode) and parent in model.curved
        self.cells = np.flatnonzero(counted)
        self.inputs = gather_inputs(model, table, rows[self.cells])
        self.values = table[child, rows[self.cells]]
        self.is_amount = predicts_amounts(model)
        self._shape = model.shape(parent) if isinstance(model, WithTerms) else None
        if self._shape is not None:
            self.inputs[:, self.slot] = 0.0
            self._at_zero = cast(Normal, model.predict(self.inputs))

    def predict(self, candidates: np.ndarray) -> Distribution:
        """Predict the child for each candidate value of the parent."""
        if self._shape is not None:  # looked up at a tenth of the cost of the model's own terms
            added = np.interp(candidates[:, self.cells], KNOTS, self._shape)
            return self._at_zero._replace(mean=self._at_zero.mean + added)
        inputs = np.repeat(self.inputs[None], len(candidates), axis=0)
        inputs[..., self.slot] = candidates[:, self.cells]
        return self.model.predict(inputs)
