import os
import shutil
import subprocess
import sys
from pathlib import Path

import skdag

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
    blocked = package / "_kernels" / "__pycache__"
    blocked.touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    environment = os.environ | folders | {"PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-c", SMALL_FIT]
    output = subprocess.check_output(command, env=environment, cwd=tmp_path, text=True)
    assert output.strip() == f"{package / '__init__.py'} 2"
    assert not list(tmp_path.rglob("*.nbi"))
