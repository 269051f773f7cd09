"""The estimator for tables of continuous and categorical columns."""

from skdag._estimators.base import BaseDAG


class MixedDAG(BaseDAG):
    """Learn a causal graph from a table of continuous and categorical columns.

    Each column is a node. Hidden factors that act on many columns are learned with the graph. The
    result is causal if effects do not cancel exactly, and other hidden causes leave a trace.

    Parameters
    ----------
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
    nodes_ : ndarray of shape (n_nodes,)
        The names of the nodes, in the order of ``X``. The square arrays follow this order.
    kinds_ : ndarray of shape (n_nodes,)
        "continuous", "categorical", "ordinal", "count" or "survival".
    covariates_ : list
        The names of the covariates.
    edges_ : DataFrame
        One row for each arrow of ``adjacency_``, surest first: ``source``, ``target``, the
        ``probability`` of an edge either way, the ``direction_probability`` given an edge,
        whether it counts as ``directed``, the ``evidence`` for its direction, and the
        standardised ``effect`` and its ``p_value`` given the target's other parents.
        ``iv_effect`` and ``iv_p_value`` are their two-stage versions, or NaN without instruments.
    confounded_ : DataFrame
        The pairs that share a hidden cause, surest first: ``source`` and ``target``, in no causal
        order, and the ``probability``. Such a pair is no edge.
    misfit_ : DataFrame
        The continuous nodes whose models fail their checks, worst first. ``dependence`` is what a
        model misses because its noise follows the parents, and ``shape`` because the noise is not
        normal, both in nats a row. Faint edges at such a node settle no direction.
    coefficients_ : DataFrame
        The node models in the units of ``X``: for each ``target`` and ``target_level``, the
        ``coefficient`` of each ``source`` and ``source_level``, or with no source the intercept;
        its ``scale``; and whether it ``is_exact``, or the average slope of a curve.
    adjacency_ : ndarray of shape (n_nodes, n_nodes)
        ``[i, j]`` is 1 for ``i -> j``. Always acyclic.
    pdag_ : ndarray of shape (n_nodes, n_nodes)
        ``adjacency_``, with both entries set where the direction is not settled.
    edge_posteriors_ : ndarray of shape (n_nodes, n_nodes)
        ``[i, j]`` is the probability of ``i -> j``.
    skeleton_ : ndarray of shape (n_nodes, n_nodes)
        The pairs that passed ``selector`` and ``ci_test``.
    neighborhoods_ : dict of node to list of nodes
        What ``selector`` proposed.
    separating_sets_ : dict of (node, node) to tuple of nodes
        For each pair that ``ci_test`` removed, the nodes that it was conditioned on.
    instruments_ : DataFrame
        Empty here; see :class:`SurrogateInterventionDAG`.
    objections_ : DataFrame
        For a :class:`~skdag.search.FixedGraph`: the ``source`` and ``target`` of each arrow whose
        ``objection`` is "missing" or "unneeded", and its ``p_value``. Otherwise empty.
    n_factors_ : int
        The number of hidden factors. The graph, its effects and its p-values are given them.
    factor_loadings_ : DataFrame of shape (n_nodes, n_factors_)
        The standardised effect of each factor on each node, given the node's parents, and 0 where
        there probably is none. For a node of three or more unordered levels it has no sign.
    interventions_ : DataFrame
        One row for each label of ``interventions``: its ``target``, ``n_rows``, its ``kind``
        ("cut", "shift", "failed" or "condition"), its ``effect`` on the target in standard
        deviations, with a ``p_value``, how many other nodes it moved (``n_moved``), and the
        ``other_targets`` that it seems to act on directly.
    chain_agreement_ : float
        How well the sampler's chains agree, from 0 to 1. NaN if the search has no chains.
    n_features_in_ : int
        The number of columns of ``X``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns of ``X``, if their names are all strings.

    See Also
    --------
    SurrogateInterventionDAG : Also uses genotypes or other instruments to direct edges.
    BootstrapDAG : Edge frequencies over resamples.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from skdag import MixedDAG
    >>> rng = np.random.default_rng(0)
    >>> frame = pd.DataFrame({"age": rng.normal(size=500), "diet": rng.choice(list("abc"), 500)})
    >>> frame["weight"] = frame["age"] + (frame["diet"] == "b") + rng.normal(size=500)
    >>> model = MixedDAG().fit(frame)
    >>> model.edges_[["source", "target", "directed", "evidence"]]
      source  target  directed  evidence
    0    age  weight      True  collider
    1   diet  weight      True  collider
    """
