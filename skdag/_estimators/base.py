"""The flow from a table to a graph, which both estimators are."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from sklearn.callback import with_callbacks

from skdag._estimators.atomic import atomic
from skdag._estimators.fitted import FittedDAG
from skdag._estimators.learner import Learner
from skdag._estimators.own_graph import read_rules
from skdag._estimators.parameters import (
    ComponentsMixin,
    Seed,
    check_execution,
    check_fraction,
    draw_seed,
)
from skdag._estimators.progress import reporting_workers
from skdag._estimators.rows import describe_sample, read_rows
from skdag._input import TableEncoder, read_frame, track_columns
from skdag._input.arguments import named_columns
from skdag._input.follow_up import Endpoints
from skdag._input.frames import unpack
from skdag._input.layout import check_columns, check_layout
from skdag._input.names import listing, warn
from skdag._input.targets import read_aliases
from skdag._knowledge import Knowledge, Rules
from skdag._missing import UnseenPairs
from skdag._table import EncodedTable
from skdag.independence import CITest, FisherZTest
from skdag.neighborhood import NeighborhoodSelector, ScreeningSelector
from skdag.search import OrderSearch, Search


class BaseDAG(ComponentsMixin, FittedDAG):
    """Encode a table, search it for a graph, and fit the node models."""

    _components: ClassVar[Mapping[str, tuple[type, type]]] = {
        "selector": (NeighborhoodSelector, ScreeningSelector),
        "ci_test": (CITest, FisherZTest),
        "search": (Search, OrderSearch),
        "knowledge": (Knowledge, Knowledge),
    }

    def __init__(
        self,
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
        self.selector = selector
        self.ci_test = ci_test
        self.search = search
        self.alpha = alpha
        self.categorical_features = categorical_features
        self.kinds = kinds
        self.survival = survival
        self.covariates = covariates
        self.interventions = interventions
        self.knowledge = knowledge
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    @with_callbacks
    def fit(self, X: Any, y: None = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the graph, its probabilities and a model for each node.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            One column for each node, instrument and covariate. Cells may be missing.
        y : None
            Ignored. An outcome is a column of ``X`` like any other.
        sample_weight : array-like of shape (n_rows,) or column name, default=None
            Survey weights of any scale, or the counts of a frequency table of categories.
        groups : array-like of shape (n_rows,) or column name, default=None
            The subject or cluster of each row, for repeated measures.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_execution(self.n_jobs, self.verbose)
        seed = draw_seed(self.random_state)
        learner = self._learner(seed)
        unpacked = self._unpack(X, sample_weight, groups)
        encoder, table = self._encode(unpacked, sample_weight, groups, container=X)
        track_columns(self, unpacked, reset=True)
        del unpacked  # a dense copy, if X is sparse
        UnseenPairs(table).report()
        with reporting_workers(self, X) as workers:
            data, structure = learner.learn(table, seed, workers)
            table, data = table.given(structure, data)
            self._conclude(encoder, table, data, structure, seed)
        learner.report_limits(self._structure, self.nodes_)
        return self

    def _declared_instruments(self) -> Any:
        return None

    def _unpack(self, X: Any, *others: Any) -> Any:
        """Turn an AnnData into a frame of its variables and the annotations that have a role."""
        roles = self.covariates, self.interventions, self._declared_instruments()
        return unpack(X, *roles, *others)

    def _learner(self, seed: int) -> Learner:
        check_fraction(self.alpha, "alpha", closed="right")
        selector, ci_test, search = (
            self._component(name, seed) for name in ("selector", "ci_test", "search")
        )
        return Learner(selector, ci_test, search, float(self.alpha))

    def _encode(
        self, X: Any, sample_weight: Any = None, groups: Any = None, container: Any = None
    ) -> tuple[TableEncoder, EncodedTable]:
        frame = read_frame(X)
        check_layout(frame)
        knowledge, search = self._component("knowledge"), self._component("search")
        endpoints = Endpoints.read(self.survival, frame)
        merged = endpoints.merge(frame)
        if endpoints:
            knowledge.sinks = [*Rules(knowledge, merged.columns.tolist()).sinks, *endpoints]
        rules = read_rules(knowledge, search, merged, self._declared_instruments())
        endpoints.check_not_named(rules.names, "knowledge")
        check_columns(rules.names, merged, "knowledge")
        causes = [*rules.roots, *(source for source, _ in rules.required)]
        covariates = named_columns(self.covariates, frame, "covariates")
        labels = named_columns(self.interventions, frame, "interventions")
        if len(labels) > 1:
            raise ValueError(
                f"interventions must name one column; got {listing(labels)}. That column names "
                "the nodes set in each row, such as 'TP53' or 'TP53;MYC'."
            )
        endpoints.check_not_named(covariates, "covariates")
        rows = read_rows(frame, sample_weight, groups)
        encoder = TableEncoder(
            self.categorical_features,
            self._declared_instruments(),
            rules.names,
            causes,
            declared_kinds=self.kinds,
            covariates=covariates,
            ignored=rows.columns,
            guesses_kinds=search._guesses_kinds,
            endpoints=endpoints,
            interventions=labels,
            aliases=read_aliases(container) if labels else None,
        )
        values = encoder.fit_transform(frame.iloc[rows.kept], source=X)
        rules = rules.for_variables(encoder.variable_of)
        _check_against_roles(rules, encoder)
        sample = describe_sample(rows.sampling, encoder, values)
        encoder.order_levels(values, sample)
        values.setflags(write=False)  # so that a Dataset may share them
        return encoder, EncodedTable(
            values,
            encoder.n_levels,
            encoder.variables,
            encoder.instruments,
            rules,
            families=encoder.families,
            raw_scales=encoder.raw_scales,
            sample=sample,
            n_covariates=encoder.n_covariates,
        )


def _check_against_roles(rules: Rules, encoder: TableEncoder) -> None:
    """Refuse rules that go against a column's role, and report arrows that cannot be drawn."""
    denied = [*rules.sinks, *(b for _, b in rules.required), *(a for a, _ in rules.forbidden)]
    if covariates := [name for name in encoder.covariates if name in denied]:
        raise ValueError(
            f"knowledge gives the covariates {listing(covariates)} a cause, or denies them an "
            "effect. A covariate is a parent of every node: make it a node instead."
        )
    snps, modelled = {snp for _, snp, _ in encoder.instrument_pairs}, set(encoder.variables)
    ends = [end for arrow in rules.required + rules.forbidden for end in arrow]
    instruments = [name for name in dict.fromkeys(rules.sinks + ends) if name in snps]
    if instruments:
        raise ValueError(
            f"knowledge names the instruments {listing(instruments)} among its sinks or arrows. "
            "An instrument is not a node: say what it acts on through `instruments` alone."
        )
    lost = [arrow for arrow in rules.required if not modelled.issuperset(arrow)]
    if lost:
        warn(f"The required arrows {listing(lost)} are left out, because an end is isolated.")
