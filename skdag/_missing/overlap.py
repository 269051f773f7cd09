"""Count the rows in which two columns are both observed."""

import numpy as np

from skdag._parallel import batches

_BATCH_SIZE = 1024


def rarely_together(missing: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs of columns that share fewer than ``limit`` rows, and how many they share."""
    n_missing = np.count_nonzero(missing, axis=0)
    # Most tables end here: no two columns have enough holes between them.
    columns = np.flatnonzero(len(missing) - n_missing - n_missing.max() < limit)
    observed = (~missing[:, columns]).astype(np.float32)
    pairs = [np.empty((0, 2), dtype=np.int64)]
    counts: list[np.ndarray] = [np.empty(0)]
    for batch in batches(np.arange(len(columns)), _BATCH_SIZE):
        together = observed[:, batch].T @ observed
        first, second = np.nonzero(np.triu(together < limit, k=batch[0] + 1))
        pairs.append(columns[np.column_stack([batch[first], second])])
        counts.append(together[first, second])
    return np.vstack(pairs), np.concatenate(counts)
