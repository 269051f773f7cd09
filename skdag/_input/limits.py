"""The stated limits on a table, and the refusals past them."""

from collections.abc import Hashable

MIN_ROWS = 5
MAX_LEVELS = 100
MAX_POINTS = 11  # of a scale whose kind is guessed: from 0 to 10
MAX_WIDTH = 30_000  # the float64 Gram matrix of this many encoded columns takes 7.2 GB


def check_rows(n_rows: int) -> None:
    """Refuse a table that is too short to learn from."""
    if n_rows < MIN_ROWS:
        raise ValueError(
            f"X has too few rows: {n_rows} sample(s), while at least {MIN_ROWS} are needed. "
            "Pass more rows, with one row per sample and one column per variable."
        )


def check_levels(name: Hashable, n_levels: int, example: object) -> None:
    """Refuse a categorical column with more levels than a node model can carry."""
    if n_levels > MAX_LEVELS:
        raise ValueError(
            f"Column {name!r} has {n_levels:,} levels, such as {example!r}, and the limit is "
            f"{MAX_LEVELS}. Merge its rare levels, or drop it if it identifies subjects."
        )


def check_width(width: int) -> None:
    """Refuse a table whose Gram matrix would exhaust memory."""
    if width > MAX_WIDTH:
        raise ValueError(
            f"X needs {width:,} encoded columns (one for each continuous column or instrument, "
            f"one fewer than its levels for each categorical one), and the limit is "
            f"{MAX_WIDTH:,}. Keep fewer columns, such as the genes that vary most."
        )
