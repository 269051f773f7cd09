"""Column names: checking those that the user gives, and reporting them back."""

import inspect
import re
import warnings
from collections.abc import Hashable, Iterable, Sequence
from difflib import get_close_matches

_LIBRARIES = re.compile(r"(skdag|sklearn|joblib)\.|contextlib")
_KEEP_NAMES = (
    'To keep the names, call set_output(transform="pandas") on the pipeline, and give a '
    "ColumnTransformer verbose_feature_names_out=False."
)


def check_names(names: Iterable[Hashable], columns: Sequence[Hashable], source: str) -> None:
    """Raise a ValueError if ``source``, a parameter, names anything that is not a column."""
    known = set(columns)
    unknown = [name for name in dict.fromkeys(names) if name not in known]
    if unknown:
        raise ValueError(
            f"{source} names columns that are not in X: {listing(unknown, limit=10)}. "
            + _explain_absence(unknown[0], columns)
        )


def _explain_absence(name: Hashable, columns: Sequence[Hashable]) -> str:
    texts = [column for column in columns if isinstance(column, str)]
    if isinstance(name, str) and (not texts or all(re.fullmatch(r"x\d+", t) for t in texts)):
        lost = "If a transformer upstream has dropped or renamed them, that is why."
        return f"The columns of X are only numbered. {lost} {_KEEP_NAMES}"
    renamed = [text for text in texts if text.endswith(f"__{name}")]
    if renamed:
        return f"A transformer upstream has renamed {name!r} to {renamed[0]!r}. {_KEEP_NAMES}"
    close = get_close_matches(str(name), texts, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"X has {listing(columns, limit=5)}."
    return f"{hint} A transformer upstream may also have dropped or renamed them. {_KEEP_NAMES}"


def listing(items: Iterable[object], limit: int = 50) -> str:
    """Quote items for a message."""
    return abridged([repr(item) for item in items], ", ", limit)


def abridged(phrases: Sequence[str], separator: str, limit: int = 50) -> str:
    """Join phrases, and count those past the limit."""
    rest = f" and {len(phrases) - limit:,} more" if len(phrases) > limit else ""
    return separator.join(phrases[:limit]) + rest


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called the estimator."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and _LIBRARIES.match(frame.f_globals.get("__name__", "")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
