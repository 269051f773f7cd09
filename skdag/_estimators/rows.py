"""Work out what the rows of a fit are worth."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skdag._input import TableEncoder
from skdag._input.arguments import match_by_position
from skdag._input.covariates import expand
from skdag._input.names import listing, warn
from skdag._input.sampling import Sampling, read_sampling, sampling_columns
from skdag._input.serial import SerialDependence, find_serial_dependence
from skdag.data import Sample
from skdag.data._interventions import Indicator


class Rows(NamedTuple):
    """The rows of a frame to fit, how they were sampled, and the columns that say so."""

    kept: np.ndarray | slice
    sampling: Sampling
    columns: set[Hashable]


def read_rows(frame: pd.DataFrame, sample_weight: Any, groups: Any) -> Rows:
    """Read the arguments of ``fit``."""
    sample_weight = _by_position(sample_weight, frame, "sample_weight")
    groups = _by_position(groups, frame, "groups")
    columns = sampling_columns(frame, sample_weight, groups)
    variables = frame.drop(columns=list(columns)) if columns else frame
    return Rows(*read_sampling(frame, sample_weight, groups, [variables]), columns)


def _by_position(given: Any, frame: pd.DataFrame, source: str) -> Any:
    """Match values to rows as scikit-learn does, unless they bear the labels of just these rows."""
    if given is None or np.isscalar(given):
        return given
    if not isinstance(given, pd.Series | pd.DataFrame):
        given = pd.DataFrame(np.asarray(given)).rename(columns={0: source})
        return match_by_position(given, frame, source)
    has_labels = not isinstance(frame.index, pd.RangeIndex) and given.index.is_unique
    if len(given) != len(frame) or (has_labels and frame.index.isin(given.index).all()):
        return given
    return given.set_axis(frame.index)


def describe_sample(sampling: Sampling, encoder: TableEncoder, values: np.ndarray) -> Sample:
    """Return the sample of the encoded rows, and warn if they prove to be a series."""
    weights, groups, are_counts = sampling.take(encoder.rows)
    plain = Sample(len(values), weights, groups=groups)
    size = weights.sum() if are_counts and weights is not None else plain.size
    serial = SerialDependence.none()
    if not are_counts:
        n_others = len(encoder.variables) - encoder.n_covariates
        covariates = expand(values.T[n_others:], encoder.n_levels[n_others:] > 0)
        given = np.vstack([covariates, encoder.removal.basis.T, encoder.sorted_totals])
        is_label = np.array([isinstance(name, Indicator) for name in encoder.variables[:n_others]])
        measured = np.flatnonzero(~is_label) if is_label.any() else slice(n_others)
        given = np.vstack([given, values.T[:n_others][is_label]])
        serial = find_serial_dependence(
            values.T[measured], encoder.n_levels[measured], plain.groups, given
        )
        serial = serial._replace(columns=np.arange(n_others)[measured][serial.columns])
    size *= (1 - encoder.removal.lost_share) / serial.inflation
    if len(serial.columns):
        warn(
            "The rows show serial dependence, as those of a time series do: "
            f"{listing((encoder.variables[v] for v in serial.columns), limit=5)} follow their "
            "previous rows. So edges are judged by what is new in each row (autocorrelation "
            f"{serial.autocorrelation:.2f}), and the {len(values):,} rows count as {size:,.0f}. "
            "If they are repeated measures, pass groups. If their order means nothing, shuffle "
            "them."
        )
    return Sample(len(values), weights, size, groups, serial.autocorrelation, encoder.removal.basis)
