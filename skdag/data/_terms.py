"""The further columns that variables have as parents: a curve of one, or the product of two.

A term is a function of standardised values and level codes. On the rows that it was built from,
its columns have unit variance, and are uncorrelated with each other and with its owners' blocks.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import erf

from skdag.data._design import Design

Owners = tuple[int, ...]

_REACH = 2.5  # in standard deviations: the argument of a curve's polynomials flattens past this
_MAX_CURVE_COLUMNS = 8
_DECAY = 0.4  # of the prior variance from each of a curve's columns to the next, rougher one
_REDUNDANT = 1e-8  # the share of a feature's variance below which it adds nothing


class Term(ABC):
    """Features of some variables, orthonormalised in order.

    Attributes
    ----------
    owners : tuple of int
        The variables that must all be parents for the term to act.
    variances : ndarray
        Each column's share of the prior variance of the term's effect.
    """

    decay = 1.0

    def __init__(self, data: Design, owners: Owners, weights: np.ndarray) -> None:
        self.owners = owners
        features = self._features(inputs_of(data, owners))
        n_main = 1 + data.widths[list(owners)].sum()
        gram = features.T * weights @ features / weights.sum()
        basis = np.empty((len(gram), 0))
        for index, unit in enumerate(np.eye(len(gram))):  # Gram-Schmidt
            left = unit - basis @ (gram[index] @ basis)
            if (variance := left @ gram @ left) > _REDUNDANT * gram[index, index]:
                basis = np.column_stack([basis, left / np.sqrt(variance)])
            if index + 1 == n_main:
                n_spanned = basis.shape[1]
        self._basis = basis[:, n_spanned:]
        self.width = self._basis.shape[1]
        shares = self.decay ** np.arange(self.width)
        self.variances = shares / shares.sum()

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """Return the columns. The last axis runs over the owners, and then over the columns."""
        return self._features(inputs) @ self._basis

    @abstractmethod
    def _features(self, inputs: np.ndarray) -> np.ndarray:
        """Return a constant, the owners' blocks, and then the term's own features."""


class Curve(Term):
    """What a smooth function of a continuous variable adds to a straight line.

    Its features are powers of a bounded function of the variable, so that no row has much
    leverage. A warped variable's own scale comes first, since an effect may be linear on that.
    Beyond the range of the rows, a curve keeps its last value.
    """

    decay = _DECAY

    def __init__(self, data: Design, owners: Owners, weights: np.ndarray) -> None:
        (variable,) = owners
        self._range = data.column(variable).min(), data.column(variable).max()
        self._degree = 1 + min(round(1.4 * weights.sum() ** 0.2), _MAX_CURVE_COLUMNS)
        self._raw_scale = None
        if variable in data.raw_scales:
            values, raw = data.raw_scales[variable]
            self._raw_scale = (values - data.means[variable]) / data.scales[variable], raw
        super().__init__(data, owners, weights)

    def _features(self, inputs: np.ndarray) -> np.ndarray:
        values = inputs[..., 0].clip(*self._range)
        features = [np.ones_like(values), values]
        if self._raw_scale:
            features.append(np.interp(values, *self._raw_scale))
        power = bounded = squash(values)
        for _ in range(1, self._degree):
            power = power * bounded
            features.append(power)
        return np.stack(features, axis=-1)


class Product(Term):
    """The interaction of two variables: each column of one times each column of the other."""

    def __init__(self, data: Design, owners: Owners, weights: np.ndarray) -> None:
        self._contrasts = [data.contrasts.get(owner) for owner in owners]
        self._ranges = [(data.column(owner).min(), data.column(owner).max()) for owner in owners]
        super().__init__(data, owners, weights)

    def _features(self, inputs: np.ndarray) -> np.ndarray:
        first, second = (
            inputs[..., [k]].clip(*self._ranges[k])
            if contrasts is None
            else contrasts[inputs[..., k].astype(np.intp)]
            for k, contrasts in enumerate(self._contrasts)
        )
        products = first[..., :, None] * second[..., None, :]
        flat = products.reshape(*first.shape[:-1], first.shape[-1] * second.shape[-1])
        return np.concatenate([np.ones_like(first[..., :1]), first, second, flat], axis=-1)


def squash(values: np.ndarray) -> np.ndarray:
    """Map standardised values smoothly into the interval from -1 to 1."""
    return erf(values / _REACH)


def inputs_of(data: Design, owners: Owners) -> np.ndarray:
    """Return the owners' standardised values or level codes, of shape (n_rows, n_owners)."""
    return np.column_stack([data.column(owner) for owner in owners]).astype(np.float64)


def make_term(data: Design, owners: Owners, weights: np.ndarray) -> Term:
    """Return the curve of one owner, or the product of two."""
    return (Curve if len(owners) == 1 else Product)(data, owners, weights)
