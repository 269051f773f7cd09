import os
import threading
import warnings

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn import config_context, get_config
from sklearn.base import clone
from threadpoolctl import threadpool_info, threadpool_limits

from skdag import BootstrapDAG, MixedDAG
from skdag._parallel import Workers
from skdag.data import Dataset
from skdag.datasets import make_mixed_dag
from skdag.neighborhood import LassoSelector, NeighborhoodSelector
from skdag.search import HillClimbing, MeekRules

FRAME = make_mixed_dag(200, 40, 40, random_state=0).frame
WITH_HOLES = FRAME.mask(np.random.default_rng(0).random(FRAME.shape) < 0.002)


def assert_same(first, second):
    assert_array_equal(first.edge_posteriors_, second.edge_posteriors_)
    pd.testing.assert_frame_equal(first.edges_, second.edges_, check_exact=True)
    assert first.separating_sets_ == second.separating_sets_


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize(
    "model",
    [
        MixedDAG(),
        MixedDAG(selector=LassoSelector(), search=HillClimbing()),
        BootstrapDAG(n_resamples=2),
    ],
    ids=repr,
)
def test_threads_change_nothing(model):
    assert_same(model.fit(WITH_HOLES), clone(model).set_params(n_jobs=2).fit(WITH_HOLES))


@pytest.mark.parametrize(
    "config",
    [
        {"backend": "loky", "n_jobs": 2, "max_nbytes": 0},
        {"backend": "multiprocessing", "n_jobs": 2},
        {"backend": "sequential"},
        {"prefer": "processes"},
        {"prefer": "processes", "n_jobs": 2},
        {"require": "sharedmem", "n_jobs": 2},
    ],
    ids=str,
)
def test_joblib_configurations_change_nothing(config):
    with parallel_config(**config):
        configured = MixedDAG().fit(FRAME)
    assert_same(configured, MixedDAG().fit(FRAME))


def test_a_named_backend_is_used():
    with parallel_config(backend="loky", n_jobs=2):
        assert os.getpid() not in Workers().map("stage", lambda _: os.getpid(), range(2))


@pytest.mark.parametrize("hint", [{}, {"prefer": "threads"}, {"require": "sharedmem"}], ids=str)
def test_configured_workers_run_side_by_side(hint):
    both_here = threading.Barrier(2, timeout=30)
    with parallel_config(n_jobs=2, **hint):
        assert set(Workers().map("stage", lambda _: both_here.wait(), range(2))) == {0, 1}


def test_threads_get_the_configuration_and_leave_the_warning_filters_alone():
    def look(_):
        return get_config()["working_memory"], warnings.filters is filters

    filters = warnings.filters
    with config_context(working_memory=7):
        assert Workers(2).map("stage", look, range(4)) == [(7, True)] * 4


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_pieces_run_with_one_blas_thread(n_jobs):
    def blas_threads(_=None):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2):
        assert Workers(n_jobs).map("stage", blas_threads, range(3)) == [{1}] * 3
        assert blas_threads() == {2}


@pytest.mark.parametrize("model", [MixedDAG(), BootstrapDAG(n_resamples=4)], ids=repr)
def test_dask_workers_do_the_work(client, model):
    with parallel_config(backend="dask"), get_task_stream(client) as stream:
        on_cluster = clone(model).fit(FRAME)
    assert len({task["worker"] for task in stream.data if "batch" in str(task["key"])}) == 2
    assert_same(on_cluster, model.fit(FRAME))


def test_the_data_go_to_the_cluster_once(client, monkeypatch):
    data, workers, pickled = Dataset(np.eye(50)), Workers(), []

    def note(self):
        pickled.append(self)
        return get_state(self)

    get_state = Dataset.__getstate__
    monkeypatch.setattr(Dataset, "__getstate__", note)
    with parallel_config(backend="dask"):
        for stage in "abc":
            assert workers.map(stage, getattr, ["n_rows"] * 4, data) == [50] * 4
    assert pickled.count(data) == 1


def test_dying_workers_change_nothing(client, tmp_path):
    doomed, marker = set(client.run(os.getpid).values()), tmp_path / "died"

    class Fatal(NeighborhoodSelector):
        def select(self, data, node, given):
            if os.getpid() in doomed and node >= 16:
                marker.touch()
                os._exit(1)
            own = data.block(node).T / data.n_rows
            return [v for v in range(data.n_nodes) if np.linalg.norm(own @ data.block(v)) > 0.2]

    model = MixedDAG(selector=Fatal(), search=MeekRules())
    with parallel_config(backend="dask"):
        on_cluster = clone(model).fit(FRAME)
    assert marker.exists()
    assert len(on_cluster.edges_) > 20
    assert_same(on_cluster, model.fit(FRAME))
