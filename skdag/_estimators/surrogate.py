"""The estimator for nodes that have instruments, such as genes with their cis-eQTLs."""

from typing import Any

from skdag._estimators.base import BaseDAG
from skdag._estimators.parameters import Seed
from skdag._knowledge import Knowledge
from skdag.independence import CITest
from skdag.neighborhood import NeighborhoodSelector
from skdag.search import Search


class SurrogateInterventionDAG(BaseDAG):
    """Learn a causal graph with instruments standing in for interventions.

    An instrument, such as a gene's cis-eQTL, is a column of ``X`` that is always a parent of its
    gene and is not itself a node. It directs the gene's edges, because it correlates with what
    the gene causes and not with what causes the gene.

    Parameters
    ----------
    instruments : mapping of gene to column or columns, or DataFrame, default=None
        The instruments of each gene that has any. A DataFrame has a gene and a SNP column.
        Instruments are read as dosages, and several genes may share one.
    selector : NeighborhoodSelector, default=None
        Proposes the possible neighbours of each node. None is
        :class:`~skdag.neighborhood.ScreeningSelector`.
    ci_test : CITest, default=None
        Removes edges that the data do not need. None is :class:`~skdag.independence.FisherZTest`.
    search : Search, default=None
        Finds the graph and its probabilities. None is :class:`~skdag.search.OrderSearch`.
    alpha : float, default=0.05
        The level of ``ci_test``. A smaller one keeps fewer edges.
    categorical_features : "auto", or names, indices or a mask of columns, default="auto"
        "auto" takes category, text and boolean columns, and numeric columns that repeat at most
        five values. Those whose levels are in order become ordinal.
    kinds : mapping of column to str, default=None
        "continuous", "categorical", "ordinal" or "count". It overrides ``categorical_features``,
        and other columns are still guessed.
    survival : mapping of name to (time column, event column), default=None
        Each pair becomes one censored node that causes nothing, as ``{"os": ("time", "status")}``.
        A third item names the label that is the event, where that is not plain.
    covariates : column names, default=None
        Columns such as batch and age that every node is adjusted for, and that are not nodes.
    interventions : column name, default=None
        The column that names the nodes set in each row, such as "TP53" or "TP53;MYC", and is empty
        for none. A label that names no node, such as a drug, is a condition.
    knowledge : Knowledge, default=None
        Arrows that are ruled out or in beforehand.
    random_state : int, Generator, RandomState or None, default=0
        Controls all randomness. With an integer, the result depends on nothing else.
    n_jobs : int, default=None
        The number of joblib workers. None is one, unless ``joblib.parallel_config`` says more.
    verbose : int, default=0
        1 shows a progress bar for each stage.

    Attributes
    ----------
    instruments_ : DataFrame
        One row for each ``gene`` and ``instrument``: the first-stage ``f_statistic``; the
        ``p_value`` of its acting on no other node, corrected for their number, and the node
        that it ``acts_on`` if that is below 0.01; its ``linkage`` (r squared) with the closest
        instrument of another gene, which it is ``linked_to`` from 0.1 on; and whether it is
        ``valid``, which takes an F of 10 and neither fault. Only valid ones settle directions.
    nodes_ : ndarray of shape (n_nodes,)
        The columns of ``X`` that are neither instruments nor covariates. The other attributes are
        those of :class:`MixedDAG`.

    See Also
    --------
    skdag.eqtl.cis_instruments : Choose each gene's instrument.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from skdag import SurrogateInterventionDAG
    >>> rng = np.random.default_rng(0)
    >>> frame = pd.DataFrame({"rs1": rng.binomial(2, 0.3, 500)})
    >>> frame["A"] = frame["rs1"] + rng.normal(size=500)
    >>> frame["B"] = frame["A"] + rng.normal(size=500)
    >>> model = SurrogateInterventionDAG({"A": "rs1"}).fit(frame)
    >>> model.edges_[["source", "target", "directed", "evidence"]]
      source target  directed    evidence
    0      A      B      True  instrument
    """

    def __init__(
        self,
        instruments: Any = None,
        *,
        selector: NeighborhoodSelector | None = None,
        ci_test: CITest | None = None,
        search: Search | None = None,
        alpha: float = 0.05,
        categorical_features: Any = "auto",
        kinds: Any = None,
        survival: Any = None,
        covariates: Any = None,
        interventions: Any = None,
        knowledge: Knowledge | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            selector=selector,
            ci_test=ci_test,
            search=search,
            alpha=alpha,
            categorical_features=categorical_features,
            kinds=kinds,
            survival=survival,
            covariates=covariates,
            interventions=interventions,
            knowledge=knowledge,
            random_state=random_state,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.instruments = instruments

    def _declared_instruments(self) -> Any:
        return self.instruments
