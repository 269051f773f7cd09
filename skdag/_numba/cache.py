"""A fixed-size cache of rows of numbers, which threads share without locks.

A row replaces whatever held its slot. The first column is the key XORed with the row's bits, so a
row that another thread has half written reads as absent. Cached values depend on their key alone:
hits and misses change the time, and never the result.
"""

import numpy as np

from skdag._numba.compile import subkernel


@subkernel
def recall(table: np.ndarray, key: np.uint64, out: np.ndarray) -> bool:
    """Copy the key's row to the start of ``out``, and tell whether it was there."""
    row = table[key & np.uint64(len(table) - 1)]
    check = row[0]
    for index in range(len(row) - 1):
        bits = row[index + 1]
        out[index] = np.uint64(bits).view(np.float64)
        check ^= bits
    return check == key


@subkernel
def remember(table: np.ndarray, key: np.uint64, values: np.ndarray) -> None:
    """Store the start of ``values``. The table's length is a power of two."""
    row = table[key & np.uint64(len(table) - 1)]
    for index in range(len(row) - 1):
        bits = np.float64(values[index]).view(np.uint64)
        row[index + 1] = bits
        key ^= bits
    row[0] = key
