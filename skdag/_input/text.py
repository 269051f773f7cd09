"""Labels: which spellings are one level, and which text is not labels at all."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Sequence
from numbers import Real

import numpy as np

MAX_REPEATED = 5  # a numeric column that repeats at most this many values is categorical
MAX_CODES = 20  # up to this many whole numbers may well be codes

# Labels that say that nothing happened. They sort first, so effects are measured against them.
NEGATIVE_LABELS = {
    *("no", "n", "false", "negative", "absent"),
    *("control", "healthy", "unaffected", "censored", "alive", "living"),
}

_DIGITS = r"[<>≤≥~=(']{0,2} ?[$€£]? ?[-+\u2212]?[$€£]?[.,]?\d[\d.,'\u2019 ]*(?:e[-+]?\d+)?"
_NUMBER = re.compile(rf"{_DIGITS} ?[-%)*$€£]?", re.IGNORECASE)
_QUANTITY = re.compile(rf"(?:[A-Z]{{3}} )?{_DIGITS}[^\d]{{0,10}}\d?", re.IGNORECASE)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CALL_WITH_FIELDS = re.compile(r"([\d.][/|][\d.]):[\d.]")  # a VCF's genotype, depth and the like
_DATE = re.compile(
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){1,2})(?:[ T].*)?"
    rf"|(?:\d\d?[- ])?{_MONTH}[- ](?:\d\d?,? )?(?:\d\d){{1,2}}(?: .*)?"
    r"|\d\d?:\d\d:\d\d.*|(?:19|20)\d\d-(?:0\d|1[012])",
    re.IGNORECASE,
)
_INTERVAL = re.compile(r"[(\[].+,.+[)\]]")
_CHROMOSOME = re.compile(r"[1-9]|[1-3]\d|[XYWZ]|XY|MT?")
_COUNT = re.compile(r"\d+\+?")
_DECIMAL = re.compile(r"-?\d+[.,]\d+")
_INVISIBLE = str.maketrans("", "", "\0\u200b\ufeff")
_GAPS = {"?", ".", "-", "--", "na", "n/a", "n.a.", "nan", "<na>", "null", "missing", "#n/a"}


def spelling(label: object) -> str:
    """Return the text that identifies a level. Stray spaces do not count, but case does."""
    if isinstance(label, bytes):
        label = label.decode(errors="replace")
    elif isinstance(label, Real) and not isinstance(label, bool) and float(label).is_integer():
        label = int(float(label)) if isinstance(label, float | np.floating) else label
    if isinstance(label, str) and (call := _CALL_WITH_FIELDS.match(label)):
        return call[1]
    return " ".join(unicodedata.normalize("NFC", str(label)).translate(_INVISIBLE).split())


def check_labels(name: Hashable, spellings: Sequence[str], counts: np.ndarray) -> None:
    """Refuse text that holds dates or measurements. Not all of it may be plain numbers."""
    dates = [text for text in spellings if _DATE.fullmatch(text)]
    if 2 * len(dates) > len(spellings):
        raise date_error(name, dates[0])
    if _holds_measurements(spellings, counts):
        raise number_error(name, next(text for text in spellings if not is_number(text)))


def _holds_measurements(spellings: Sequence[str], counts: np.ndarray) -> bool:
    if _are_numbered_labels(spellings):
        return False
    is_numeric = np.array([bool(_NUMBER.fullmatch(text)) for text in spellings])
    if is_numeric.all() and any(map(_DECIMAL.fullmatch, spellings)):
        return True
    n_quantities = sum(bool(_QUANTITY.fullmatch(text)) for text in spellings)
    if is_numeric.sum() > max(MAX_REPEATED, len(spellings) / 2):
        return True
    if n_quantities > max(MAX_CODES, len(spellings) / 2):  # a few, like "2a" or "24h", are labels
        return True
    # Among a few numbers, "3+" or a frequent "other" is a level, and "?" or a lone word is not.
    words = [spellings[k] for k in np.flatnonzero(~is_numeric).tolist()]
    if is_numeric.sum() < 2 or not words or any(re.search(r"\d", word) for word in words):
        return False
    is_rare = counts[~is_numeric].sum() <= max(1, counts.sum() // 100)
    return is_rare or all(word.lower() in _GAPS for word in words)


def _are_numbered_labels(spellings: Sequence[str]) -> bool:
    """Recognise bins, chromosomes, and a few counts that end in one such as "7+"."""
    return (
        2 * sum(bool(_INTERVAL.fullmatch(text)) for text in spellings) > len(spellings)
        or all(map(_CHROMOSOME.fullmatch, spellings))
        or (len(spellings) <= MAX_CODES and all(map(_COUNT.fullmatch, spellings)))
    )


def is_number(text: str) -> bool:
    """Tell whether text is a plain number."""
    return bool(re.fullmatch(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf)", text.lower()))


def case_slips(spellings: Sequence[str]) -> list[str]:
    """Return the labels that differ from another only in case, genotypes (Aa, aa) aside."""
    variants = defaultdict(list)
    for text in spellings:
        letters = re.sub(r"[/|: ]", "", text.casefold())
        alleles = re.fullmatch(r"(?:(.)\1)+", letters)
        if not alleles:
            variants[text.casefold()].append(text)
    return [text for group in variants.values() if len(group) > 1 for text in group]


def number_error(name: Hashable, value: object) -> ValueError:
    """Describe a cell that should be a number."""
    return ValueError(
        f"Column {name!r} holds numbers, but {value!r} is text. Convert the column with "
        "pd.to_numeric after replacing such cells by a number or NaN, or read the file with the "
        "right decimal=, thousands=, na_values=, header= or skiprows=. If these are labels, name "
        "the column in categorical_features."
    )


def date_error(name: Hashable, value: object) -> ValueError:
    """Describe a cell that is a date, a time or a duration."""
    return ValueError(
        f"Column {name!r} holds dates or times, such as {str(value)!r}. Convert it to a number, "
        "such as the days since a start, or drop it. If it labels batches, pass it as text and "
        "name it in categorical_features."
    )
