"""Check and resolve the parameters of the estimators."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state, check_scalar

Seed = int | np.random.Generator | np.random.RandomState | None


def draw_seed(random_state: Seed) -> int:
    """Turn any ``random_state`` into one integer."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**30))
    return int(check_random_state(random_state).randint(2**30))


def check_fraction(value: Any, name: str, closed: str) -> None:
    """Refuse anything but a number between 0 and 1."""
    check_scalar(value, name, Real, min_val=0, max_val=1, include_boundaries=closed)
    if np.isnan(value):
        raise ValueError(f"{name} must be a number between 0 and 1, not NaN.")


def check_execution(n_jobs: Any, verbose: Any) -> None:
    """Check the parameters that say how a fit runs."""
    check_scalar(verbose, "verbose", Integral, min_val=0)
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}.")


class ComponentsMixin:
    """Parameters that hold an estimator-like object, where None stands for a default one."""

    # For each such parameter, the class that it must belong to and the class of its default.
    _components: ClassVar[Mapping[str, tuple[type, type]]]

    def set_params(self, **params: Any) -> Any:
        """Set parameters. Setting one of a component that is None first creates the default.

        Parameters
        ----------
        **params : dict
            Parameters such as ``alpha`` or ``selector__lam``.

        Returns
        -------
        self
            The estimator.
        """
        for name, (_, default) in self._components.items():
            is_tuned = any(key.startswith(f"{name}__") for key in params)
            if is_tuned and params.get(name, getattr(self, name)) is None:
                params[name] = default()
        return BaseEstimator.set_params(self, **params)

    def _component(self, name: str, seed: int = 0) -> Any:
        """Return a copy of a component, seeded unless the user has seeded it."""
        base, default = self._components[name]
        given = getattr(self, name)
        if not isinstance(given, base | None):
            raise TypeError(
                f"{name} must be None or an instance of {base.__name__}, such as "
                f"{default.__name__}(). Got {given!r}."
            )
        component = default() if given is None else clone(given)
        if component.get_params(deep=False).get("random_state", 0) is None:
            component.set_params(random_state=seed)
        return component
