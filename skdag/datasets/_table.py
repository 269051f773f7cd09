"""Turn simulated columns into what the generators return."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.utils import Bunch


def random_subset(size: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """Return a mask that is set at the given share of positions."""
    return rng.permutation(size) < round(share * size)


def standardized(column: np.ndarray) -> np.ndarray:
    """Give a column mean zero and variance one."""
    return (column - column.mean()) / column.std()


def shuffled_table(
    columns: list[np.ndarray | pd.Categorical],
    parents: list[list[int]],
    slopes: list[np.ndarray],
    positions: np.ndarray,
    prefix: str,
) -> Bunch:
    """Move each node to its position, so that neither names nor order hint at the causal order."""
    n_nodes = len(columns)
    digits = len(str(n_nodes - 1))
    nodes = np.array([f"{prefix}{k:0{digits}d}" for k in range(n_nodes)], dtype=object)
    frame = pd.DataFrame(dict(zip(nodes, (columns[k] for k in np.argsort(positions)), strict=True)))

    sources = positions[[parent for own in parents for parent in own]]
    targets = np.repeat(positions, [len(own) for own in parents])
    coefficients = csr_array((np.concatenate(slopes), (sources, targets)), (n_nodes, n_nodes))
    return Bunch(
        frame=frame,
        nodes=nodes,
        adjacency=(coefficients != 0).astype(np.int8),
        coefficients=coefficients,
    )
