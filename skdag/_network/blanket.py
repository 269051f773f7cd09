"""The distribution of one variable's missing cells given everything else in their rows.

It is proportional to the variable's own density times those of its children. That product is
evaluated at each level of a discrete variable, and on a grid for a continuous one.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np
from scipy.special import logsumexp, softmax

from skdag._families.base import NodeModel, gather_inputs
from skdag._families.distributions import Discrete, Distribution, Normal, Student, draw_index

# In standard deviations. At this spacing a sum over a normal density is its integral to 8 digits.
_GRID = np.arange(-5.0, 6.0)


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

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Draw each cell."""
        if not self.children:
            return self.prior.draw(rng)
        if isinstance(self.prior, Normal) and not any(child.is_discrete for child in self.children):
            return self._normal_approximation(self.prior).draw(rng)  # which is then exact
        candidates, _ = self._candidates(rng.uniform(-0.5, 0.5, self.n_cells))
        chosen = draw_index(self._log_joint(candidates).T, rng)
        return candidates[chosen, np.arange(self.n_cells)]

    def best(self) -> np.ndarray:
        """Return each cell's mean, or its likeliest level."""
        candidates, _ = self._candidates()
        log_joint = self._log_joint(candidates)
        if isinstance(self.prior, Discrete):
            return self.prior.support[log_joint.argmax(axis=0)]
        return (softmax(log_joint, axis=0) * candidates).sum(axis=0)

    def log_density(self, values: np.ndarray) -> np.ndarray:
        """Return the log density of one value for each cell."""
        candidates, spacing = self._candidates()
        log_joint = self._log_joint(np.vstack([values, candidates]))
        return log_joint[0] - logsumexp(log_joint[1:], axis=0) - np.log(spacing)

    def _candidates(self, offsets: np.ndarray | float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """Return the values to try, of shape (n_candidates, n_cells), and their spacing."""
        if isinstance(self.prior, Discrete):
            return np.tile(self.prior.support[:, None], self.n_cells), np.ones(self.n_cells)
        centre, spacing = self._normal_approximation(self.prior)
        return centre + spacing * (_GRID[:, None] + offsets), spacing

    def _normal_approximation(self, prior: Normal | Student) -> Normal:
        """Combine a continuous variable's own model with those of its continuous children."""
        precision, pull = prior.scale**-2, np.zeros(self.n_cells)
        for child in self.children:
            if not child.is_discrete:
                predicted = cast(Normal, child.predict(prior.mean + np.array([[0.0], [1.0]])))
                slope = (predicted.mean[1] - predicted.mean[0]) / predicted.scale[0]
                precision[child.cells] += slope**2
                pull[child.cells] += slope * (child.values - predicted.mean[0]) / predicted.scale[0]
        return Normal(prior.mean + pull / precision, precision**-0.5)

    def _log_joint(self, candidates: np.ndarray) -> np.ndarray:
        total = self.prior.log_density(candidates)
        for child in self.children:
            total[:, child.cells] += child.predict(candidates).log_density(child.values)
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
        self.cells = np.flatnonzero(counted)
        self.inputs = gather_inputs(model, table, rows[self.cells])
        self.values = table[child, rows[self.cells]]

    def predict(self, candidates: np.ndarray) -> Distribution:
        """Predict the child for each candidate value of the parent."""
        inputs = np.repeat(self.inputs[None], len(candidates), axis=0)
        inputs[..., self.slot] = candidates[:, self.cells]
        return self.model.predict(inputs)
