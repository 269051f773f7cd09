"""Find the numbers and labels that stand for a missing cell, such as -999 and ``./.``.

A code is one of the values that are customary for the purpose, in a column whose other values do
not account for it. Arrays hold one column a row.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from skdag._input.names import listing, warn
from skdag._input.text import MAX_CODES, is_number

_NINES = 10.0 ** np.arange(2, 8) - 1
_LONG = np.concatenate([_NINES, _NINES[1:] / 9 * 8, _NINES[1:] / 9 * 7, _NINES[1:4] + 0.9])
_OTHERS = [-1, -9, -77, -88, -99.9, -99.99, -999.99, -999.25, -127, -128, -(2**15), -(2**31)]
# In single precision, so that -99.9 is found in either.
_CODES = np.concatenate([_LONG, -_LONG, _OTHERS]).astype(np.float32)
# Surveys number other reasons for a gap next to the code: "refused", "does not know".
_COMPANIONS = np.concatenate([_NINES - 1, _NINES - 2, 1 - _NINES, 2 - _NINES, [77, 88, -7, -8]])
_GENOTYPE_CODES = np.append(_CODES, np.float32(9))
_NO_CALL = re.compile(r"\.[/|][.\d]|\d[/|]\.")
_CALL = re.compile(r"\d[/|]\d")

_FAR = 3  # times the range of the other values, or the scale of their tail
_PILE = 3  # cells; fewer may share an extreme value by chance
_SPIKE = 5  # times the count of any value nearby
_MAX_NO_CALLS = 0.15  # a commoner -1 among 0, 1 and 2 may be a point of a scale


@dataclass
class MissingCodes:
    """The codes of a table, and the range of each column without them."""

    low: np.ndarray
    high: np.ndarray
    is_genotype: np.ndarray
    columns: dict[float, list[int]] = field(default_factory=dict)  # in which each code stands

    @classmethod
    def clear(
        cls,
        numbers: np.ndarray,
        genotypes: Collection[int] = (),
        categorical: Collection[int] = (),
        known: Collection[float] = (),
    ) -> "MissingCodes":
        """Find the codes, and overwrite them with NaN.

        ``genotypes`` and ``categorical`` are the columns that the user calls so, and ``known``
        holds the codes of other parts of the same table.
        """
        low, high = _extremes(numbers)
        is_genotype = np.isin(np.arange(len(numbers)), list(genotypes))
        is_suspect = _is_among(low, _GENOTYPE_CODES) | _is_among(high, _GENOTYPE_CODES)
        suspects = np.flatnonzero(is_suspect)
        is_call, found = _genotype_codes(numbers[suspects], is_genotype[suspects], known)
        columns = defaultdict(list, {code: suspects[own].tolist() for code, own in found.items()})
        is_genotype[suspects] = is_call
        is_genotype &= is_suspect | ((low >= 0) & (high <= 2))

        lone_counts = len(suspects) > 0 and _are_lone_maxima_codes(numbers, low, high)
        # Where -1 is a step of a short scale, there is nothing to weigh.
        is_scale = (low == -1) & (high < MAX_CODES)
        is_scale[is_scale] = ~np.any(numbers[is_scale] > np.floor(numbers[is_scale]), axis=1)
        for column in suspects[~is_call & ~is_scale[suspects]].tolist():
            for code in _outlying_codes(numbers[column], lone_counts):
                if code < 0 or column not in categorical:  # a level may well be numbered 99
                    columns[code].append(column)
        for code in {*columns, -99.0, -999.0, -9999.0}:
            if abs(code) >= 99:
                inside = np.flatnonzero((low <= code) & (code <= high))
                others = np.setdiff1d(inside, [*columns[code], *categorical]).astype(int)
                piled = others[np.count_nonzero(numbers[others] == code, axis=1) >= _SPIKE]
                columns[code] += [c for c in piled.tolist() if _is_spike(numbers[c], code)]

        codes = cls(low, high, is_genotype, {c: sorted(own) for c, own in columns.items() if own})
        codes._clear_known(numbers)
        changed = sorted(set().union(*codes.columns.values()))
        low[changed], high[changed] = _extremes(numbers[changed])
        return codes

    def clear_new(self, numbers: np.ndarray, names: Sequence[Hashable]) -> None:
        """Overwrite the codes in new rows, and name those that fitting did not see there."""
        self._clear_known(numbers)
        columns, rows = np.nonzero((numbers < self.low[:, None]) | (numbers > self.high[:, None]))
        cells, low, high = numbers[columns, rows], self.low[columns], self.high[columns]
        is_far = np.maximum(low - cells, cells - high) / _FAR > high - low
        is_known = np.isin(cells, list(self.columns))
        is_code = _is_among(cells, _CODES) & np.where(
            cells == -1,
            (self.is_genotype[columns] & is_known) | ((low == 0) & (high == 2)),
            is_far | is_known | ((cells < 0) & (low >= 0)),
        )
        is_code |= (cells == 9) & self.is_genotype[columns]
        numbers[columns[is_code], rows[is_code]] = np.nan
        found = {c: np.unique(columns[is_code & (cells == c)]) for c in np.unique(cells[is_code])}
        warn_of_codes({code: [names[c] for c in own] for code, own in found.items()})

    def take(self, columns: Sequence[int] | np.ndarray) -> "MissingCodes":
        """Return the codes of some columns, numbered in the given order."""
        found = {
            c: np.flatnonzero(np.isin(columns, own)).tolist() for c, own in self.columns.items()
        }
        return MissingCodes(self.low[columns], self.high[columns], self.is_genotype[columns], found)

    def by_name(self, names: Sequence[Hashable]) -> dict[float | str, list[Hashable]]:
        """Return the names of the columns in which each code stands."""
        return {code: [names[column] for column in own] for code, own in self.columns.items()}

    def _clear_known(self, numbers: np.ndarray) -> None:
        for code, own in self.columns.items():
            numbers[own] = np.where(_is_among(numbers[own], np.array([code])), np.nan, numbers[own])


def code_labels(spellings: Sequence[str]) -> list[str]:
    """Return the labels of a column that stand for a missing cell."""
    found = [text for text in spellings if _NO_CALL.fullmatch(text)]
    if "." in spellings and any(map(_CALL.fullmatch, spellings)):
        found.append(".")
    negative = [text for text in spellings if text.startswith("-") and is_number(text)]
    if "-1" not in negative and _is_among(np.array(negative, dtype=float), _CODES).all():
        found += negative
    return found


def warn_of_codes(names: dict[float | str, list[Hashable]]) -> None:
    """Say which codes are read as missing, and in which columns."""
    phrases = [
        f"{repr(code) if isinstance(code, str) else format(code, '.10g')} in {listing(own, 10)}"
        for code, own in names.items()
    ]
    if phrases:
        warn(
            f"These codes are read as missing cells: {'; '.join(phrases)}. Pass them to "
            "na_values= to silence this warning. If one is a real value, shift its column by a "
            "constant, or give the levels names."
        )


def _extremes(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.fmin.reduce(numbers, 1, initial=np.nan), np.fmax.reduce(numbers, 1, initial=np.nan)


def _is_among(numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.isin(numbers.astype(np.float32), codes.astype(np.float32))


def _genotype_codes(
    numbers: np.ndarray, is_declared: np.ndarray, known: Collection[float]
) -> tuple[np.ndarray, dict[float, np.ndarray]]:
    """Tell which columns hold genotypes, and for each of their codes the columns that have it."""
    is_outside, is_minus_one = (numbers < -1) | (numbers > 2), numbers == -1
    is_code = np.zeros_like(is_outside)
    is_code[is_outside] = _is_among(numbers[is_outside], _GENOTYPE_CODES)
    is_fraction = (numbers > np.floor(numbers)) & ~is_outside
    exceeds_one = ((numbers > 1) & ~is_outside).any(axis=1)
    looks_called = ~is_fraction.any(axis=1) & (numbers == 0).any(axis=1)
    looks_called &= is_minus_one.any(axis=1) & (is_minus_one.mean(axis=1) < _MAX_NO_CALLS)
    is_genotype = (is_declared | looks_called) & (is_code == is_outside).all(axis=1)

    # -1, 0 and 1 are a coding of their own, unless the table has -1 beside a count of two.
    may_count = is_minus_one.any(axis=1) & ~(is_fraction & (numbers < 0)).any(axis=1)
    if -1 in known or np.any(is_genotype & may_count & exceeds_one):
        is_code |= is_minus_one & may_count[:, None]
    else:
        is_genotype &= is_declared
    is_code &= is_genotype[:, None]
    codes = np.unique(numbers[is_code]).tolist()
    return is_genotype, {code: (is_code & (numbers == code)).any(axis=1) for code in codes}


def _are_lone_maxima_codes(numbers: np.ndarray, low: np.ndarray, high: np.ndarray) -> bool:
    """Tell whether most cells that tower over their column are codes. Among counts, few are."""
    is_lone = np.count_nonzero(numbers > (low + (high - low) / (_FAR + 1))[:, None], axis=1) < _PILE
    return bool(2 * _is_among(high[is_lone], _CODES).sum() >= is_lone.sum())


def _outlying_codes(cells: np.ndarray, lone_counts: bool) -> list[float]:
    """Return the codes below and above a column's real values."""
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    is_code = _is_among(values, _CODES)
    may_be_code = is_code | _is_among(values, _COMPANIONS)
    found = np.zeros(len(values), dtype=bool)
    is_plain = ~may_be_code | (np.abs(values) < 99)
    for inward in np.arange(len(values)), np.arange(len(values))[::-1]:
        for size in range(int(np.cumprod(may_be_code[inward]).sum()), 0, -1):
            run, rest = inward[:size], inward[size:]
            # A code at the other end is no part of the range.
            rest = rest[: len(rest) - int(np.cumprod(~is_plain[rest[::-1]]).sum())]
            n_cells = counts[run].sum()
            is_telling = is_code[run].any() and (
                lone_counts or n_cells >= _PILE or values[run[0]] < 0
            )
            if is_telling and len(rest) and _stands_apart(values[run[-1]], n_cells, values[rest]):
                found[run] = True
                break
    return values[found].tolist()


def _stands_apart(code: float, n_cells: int, rest: np.ndarray) -> bool:
    """Tell whether a column's other distinct values, nearest first, fail to explain a code."""
    gap, is_pile = abs(code - rest[0]), n_cells >= _PILE
    if (code > 0) != (code > rest[0]):  # 999 below the other values is merely small
        return False
    is_only_negative = code < 0 <= rest[0]
    if is_only_negative and code != -1 and -code not in rest:
        return code <= -99 or (is_pile and len(rest) > 1) or gap > abs(rest[-1] - rest[0]) > 0
    if len(rest) > 1 and gap / _FAR > abs(rest[-1] - rest[0]):
        return code != -1 or len(rest) > MAX_CODES
    if not is_pile or len(rest) <= MAX_CODES:
        return False
    # Beyond its outer tenth, a column's tail is taken to fall off exponentially: upward, on the
    # log scale, since amounts have long tails and are often capped at a row of nines.
    tail = np.append(code, rest[: max(len(rest) // 10, 5)])
    tail = np.log(tail) if tail.min() > 0 else tail
    reach = 1 if is_only_negative and gap > 2 else _FAR  # log2(count + 0.5) has a real -1
    return bool(abs(tail[0] - tail[1]) > reach * np.abs(tail[1:-1] - tail[-1]).mean())


def _is_spike(cells: np.ndarray, code: float) -> bool:
    """Tell whether a value is far commoner than those next to it, in a column of many values."""
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    place = int(values.searchsorted(code))
    nearby = np.delete(counts, place)[max(place - 10, 0) : place + 10]
    return len(values) > MAX_CODES and counts[place] >= _SPIKE * nearby.max()
