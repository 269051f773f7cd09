"""Choose each variable's model."""

import math

from skdag._families.cells import MAX_CELLS
from skdag._network.cells import CellRegressionNode, TableNode
from skdag._network.nodes import DosageNode, LinearNode, LogitNode, NodeModel
from skdag.data import Dataset

_MIN_LOG_GAIN = 2.0


def fit_node(data: Dataset, variable: int, given: list[int], covariates: list[int]) -> NodeModel:
    """Fit the additive model of the variable's kind, or one by cells if the data prefer that."""
    if variable >= data.n_nodes:
        return DosageNode(data, variable)
    sizes = [int(data.n_levels[parent]) for parent in given if data.is_categorical(parent)]
    has_cells = 1 < math.prod(sizes) <= MAX_CELLS
    if data.is_categorical(variable):
        logit = LogitNode(data, variable, given + covariates)
        # With one parent, the logit is a full table already.
        if has_cells and len(sizes) == len(given) > 1 and not covariates:
            return _preferred(TableNode(data, variable, logit), logit)
        return logit
    linear = LinearNode(data, variable, given + covariates)
    if has_cells and data.sample.weights is None:
        return _preferred(CellRegressionNode(data, variable, linear, len(given)), linear)
    return linear


def _preferred(by_cells: TableNode | CellRegressionNode, additive: NodeModel) -> NodeModel:
    return by_cells if by_cells.log_gain > _MIN_LOG_GAIN else additive
