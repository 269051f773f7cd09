"""On any generated frame, ``fit`` keeps every documented invariant or refuses in our words."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skdag import Knowledge, MixedDAG, SurrogateInterventionDAG
from skdag._input import TableEncoder
from skdag.search import HillClimbing, MeekRules, OrderSearch, SequentialAveraging

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
seeded = settings(
    derandomize=True, deadline=None, database=None, max_examples=60, phases=[Phase.generate]
)

# Each turns a latent signal, which columns share, into cells.
COLUMNS = {
    "normal": lambda x: x,
    "huge": lambda x: x * 1e300,
    "tiny": lambda x: x * 1e-300,
    "float32": lambda x: x.astype("float32"),
    "skewed": lambda x: np.exp(3 * x),
    "zero-inflated": lambda x: x.clip(lower=0.5) - 0.5,
    "spike": lambda x: x.mask(x.index == 0, 1e12),
    "count": lambda x: (3 * x).round().astype("Int64"),
    "dosage": lambda x: x.round().clip(-1, 1).astype(int) + 1,
    "boolean": lambda x: x > 0,
    "rare": lambda x: x == x.max(),
    "text": lambda x: "level " + x.round().astype(int).astype(str),
    "category": lambda x: pd.cut(x, [-np.inf, -1, 0, 1, np.inf]),
    "mixed objects": lambda x: x.map(lambda v: "high" if v > 1 else (0 if v > 0 else " ")),
    "arrow": lambda x: x.astype("double[pyarrow]"),
    "constant": lambda x: x * 0,
    "empty": lambda x: x * np.nan,
    "identifier": lambda x: "id" + x.rank().astype(str),
}
FAULTS = {
    "date": lambda x: pd.to_datetime(x * 1e18),
    "duration": lambda x: pd.to_timedelta(x, unit="D"),
    "infinite": lambda x: x.mask(x > 1, np.inf),
    "decimal comma": lambda x: x.astype(str).str.replace(".", ","),
    "complex": lambda x: x * 1j,
    "dicts": lambda x: x.map(lambda v: {"value": v}),
}


@st.composite
def frames(draw, faults=True):
    n_rows = draw(st.sampled_from([40, 100, 12, 6, 5, *([2] if faults else [])]))
    makers = [
        COLUMNS[k] for k in draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=7))
    ]
    if faults and draw(st.integers(0, 5)) == 5:
        makers.append(FAULTS[draw(st.sampled_from(list(FAULTS)))])
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    signal, columns = pd.Series(rng.normal(size=n_rows)), {}
    for k, make in enumerate(makers):
        noise = draw(st.sampled_from([0.6, 1, 1e-3, 0]))
        signal = np.sqrt(1 - noise**2) * signal + noise * rng.normal(size=n_rows)
        gaps = rng.random(n_rows) < draw(st.sampled_from([0, 0, 0, 0.1, 0.7]))
        columns[f"c{k}"] = make(signal).mask(gaps)
    return pd.DataFrame(columns)


def check_invariants(model, X):
    adjacency, pdag, skeleton = (
        a.astype(bool) for a in (model.adjacency_, model.pdag_, model.skeleton_)
    )
    posteriors, position = model.edge_posteriors_, pd.Index(model.nodes_).get_indexer
    assert list(model.nodes_) == [name for name in X if name in set(model.nodes_)]
    assert set(model.kinds_) <= {"continuous", "categorical", "ordinal"}
    assert nx.is_directed_acyclic_graph(nx.DiGraph(adjacency))
    assert_array_equal(skeleton, skeleton.T)
    assert np.all(skeleton >= adjacency)
    assert np.all(pdag >= adjacency)
    assert_array_equal(pdag | pdag.T, adjacency | adjacency.T)
    assert np.all((posteriors >= 0) & (posteriors + posteriors.T <= 1 + 1e-6))
    assert len(model.edges_) == adjacency.sum()
    assert adjacency[position(model.edges_.source), position(model.edges_.target)].all()
    if "c0" in model.nodes_ and model.knowledge is not None:
        assert not adjacency[:, 0].any()
    scores = model.score_samples(X)
    assert np.isfinite(scores).all()
    assert_allclose(model.score_samples(X.tail(1)), scores[-1:], rtol=1e-6, atol=1e-6)
    assert model.sample(2).columns.equals(X.columns)


@seeded
@given(
    X=frames(),
    search=st.sampled_from([OrderSearch(), HillClimbing(), SequentialAveraging(), MeekRules()]),
    knowledge=st.sampled_from([None, Knowledge(roots=["c0"])]),
    instruments=st.sampled_from([None, {"c0": "c1"}]),
)
def test_fit_keeps_its_invariants_or_refuses(X, search, knowledge, instruments):
    before = X.copy(deep=True)
    model = SurrogateInterventionDAG(instruments) if instruments else MixedDAG()
    model.set_params(search=search, knowledge=knowledge)
    refusal = None
    try:
        model.fit(X)
    except (ValueError, TypeError) as error:
        refusal = str(error)
    if refusal is None:
        check_invariants(model, X)
    else:
        assert refusal.startswith(("X ", "Column ", "Complex data", "Instrument ", "instruments "))
    pd.testing.assert_frame_equal(X, before)


@seeded
@given(X=frames(faults=False))
def test_the_encoding_is_fit_for_a_dataset_and_ignores_names_and_order(X):
    X = X.assign(anchor=np.sin(np.arange(len(X))))
    encoder = TableEncoder()
    values = encoder.fit_transform(X)
    assert not np.isinf(values).any()
    for column, n_levels in zip(values.T, encoder.n_levels, strict=True):
        observed = np.unique(column[~np.isnan(column)])
        assert len(observed) > 1
        assert n_levels == 0 or observed.tolist() == list(range(n_levels))
    reversed_encoder = TableEncoder(named=[name.upper() for name in encoder.variables])
    reversed_values = reversed_encoder.fit_transform(X.iloc[:, ::-1].rename(columns=str.upper))
    assert_allclose(reversed_values, values, atol=1e-9)
