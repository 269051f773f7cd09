import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba

import skdag
from skdag._numba import compile as decorators

ENDLESS_FIT = """
import signal, threading
from skdag import MixedDAG, datasets
from skdag.search import OrderSearch

frame = datasets.make_mixed_dag(200, 20, random_state=0).frame
MixedDAG().fit(frame)
signal.signal(signal.SIGINT, signal.default_int_handler)
for n_jobs in 1, 2:
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    try:
        MixedDAG(search=OrderSearch(n_sweeps=10**8), n_jobs=n_jobs).fit(frame)
    except KeyboardInterrupt:
        print("stopped")
"""

SMALL_FIT = """
import numpy as np
import skdag.search

chain = np.random.default_rng(0).normal(size=(200, 3)).cumsum(axis=1)
print(skdag.__file__, len(skdag.MixedDAG(search=skdag.search.MeekRules()).fit(chain).edges_))
"""


def test_ctrl_c_stops_a_fit():
    command = [sys.executable, "-c", ENDLESS_FIT]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert ended.stdout.split() == ["stopped"] * 2


def test_a_fit_needs_no_writable_cache_folder(tmp_path):
    package = tmp_path / "skdag"
    shutil.copytree(
        Path(skdag.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    # Not even root can make a folder where a file is.
    for module in list(package.rglob("__init__.py")):
        blocked = module.with_name("__pycache__")
        blocked.touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    environment = os.environ | folders | {"PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-c", SMALL_FIT]
    output = subprocess.check_output(command, env=environment, cwd=tmp_path, text=True)
    assert output.strip() == f"{package / '__init__.py'} 2"
    assert not list(tmp_path.rglob("*.nbi"))


def test_a_small_fit_runs_without_compilation():
    fit = """
import numpy as np
from skdag import MixedDAG
from skdag.search import OrderSearch

chain = np.random.default_rng(0).normal(size=(60, 3)).cumsum(axis=1)
chain[:, 2] = chain[:, 2] > 0
print(len(MixedDAG(search=OrderSearch(n_sweeps=8)).fit(chain).edges_))
"""
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", fit]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    assert subprocess.check_output(command, env=environment, text=True).strip() == "2"


def test_other_peoples_functions_compile():
    namespace = {}
    exec("def double(x): return 2 * x", namespace)
    assert numba.njit(namespace["double"])(2) == 4


def test_editing_a_kernel_in_another_package_replaces_the_machine_code(tmp_path):
    header = "from toy.numba.compile import kernel, subkernel\n"
    for folder in "numba", "caller", "callee":
        (tmp_path / "toy" / folder).mkdir(parents=True)
    shutil.copy(decorators.__file__, tmp_path / "toy/numba")
    (tmp_path / "toy/caller/outer.py").write_text(
        f"{header}from toy.callee.inner import inner\n@kernel\ndef outer(): return inner()"
    )

    def run(value):
        (tmp_path / "toy/callee/inner.py").write_text(
            f"{header}@subkernel\ndef inner(): return {value}"
        )
        command = [sys.executable, "-Bc", "from toy.caller.outer import outer; print(outer())"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        ended = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True)
        return int(ended.stdout), b"compiling" in ended.stderr

    assert [run(1), run(2)] == [(1, True), (2, True)]
    (tmp_path / "toy/caller/plain.py").write_text("# no kernel here")
    assert run(2) == (2, False)
    assert sorted(path.suffix for path in tmp_path.rglob("*.nb?")) == [".nbc", ".nbi"]
