"""What the benchmark commands share: their options, measurement, and output."""

import argparse
import multiprocessing
import os
import resource
import time
from collections.abc import Callable, Iterable
from fnmatch import fnmatch
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.utils import Bunch

import skdag
from skdag.metrics import structural_hamming_distance

OUTPUT = Path(__file__).with_name("output")
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "ANDREY_NUM_WORKERS",
)

Row = dict[str, Any]


class Task(NamedTuple):
    """The work to time, and what to report about its result."""

    work: Callable[[], Any]
    describe: Callable[[Any], Row] = lambda result: {}


def parser(description: str, cases: Iterable[str]) -> argparse.ArgumentParser:
    """Return a parser with the options that every command has."""
    names = list(cases)

    def matching(pattern: str) -> list[str]:
        found = [name for name in names if fnmatch(name, pattern)]
        if not found:
            raise argparse.ArgumentTypeError(f"{pattern!r} matches none of {', '.join(names)}")
        return found

    options = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    options.add_argument(
        "patterns",
        nargs="*",
        type=matching,
        default=[names],
        metavar="CASE",
        help=f"a name or a pattern with *; default: all of {', '.join(names)}",
    )
    options.add_argument("--quick", action="store_true", help="shrink the cases, to check the run")
    return options


def chosen_cases(options: argparse.Namespace) -> list[str]:
    """Return the cases that the command line names, each once."""
    return list(dict.fromkeys(name for names in options.patterns for name in names))


def measure(prepare: Callable[..., Task], *args: Any, limit: float) -> Row:
    """Time the task ``prepare(*args)`` in a new process, and stop it after ``limit`` seconds.

    Native libraries get one thread, and preparing is not timed. ``peak_mb`` is the most that the
    whole process held, and ``added_mb`` how far the timed work raised that.
    """
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_run, args=(sender, prepare, args))
    process.start()
    sender.close()
    try:
        receiver.recv()  # the task is prepared
        if not receiver.poll(limit):
            process.kill()
            return {"status": f"over {limit:g} s"}
        return {"status": "ok", **receiver.recv(), **receiver.recv()}
    except EOFError:  # its traceback is on stderr
        return {"status": "failed"}
    finally:
        process.join()


def _run(sender: Connection, prepare: Callable[..., Task], args: tuple) -> None:
    task = prepare(*args)
    sender.send(None)
    held, cpu, wall = _peak_mb(), time.process_time(), time.perf_counter()
    result = task.work()
    times = {"cpu_s": time.process_time() - cpu, "wall_s": time.perf_counter() - wall}
    sender.send({**times, "peak_mb": _peak_mb(), "added_mb": _peak_mb() - held})
    sender.send(task.describe(result))


def _peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts kilobytes


def estimator_for(data: Bunch, **params: Any) -> Any:
    """Return the estimator that suits simulated data."""
    if data.get("instruments"):
        return skdag.SurrogateInterventionDAG(data.instruments, **params)
    return skdag.MixedDAG(**params)


def as_numbers(frame: pd.DataFrame) -> np.ndarray:
    """Return the table as floats, with level codes for its categories."""
    codes = {name: column.cat.codes for name, column in frame.select_dtypes("category").items()}
    return frame.assign(**codes).to_numpy(dtype=float)


def found_graph(model: Any) -> csr_array:
    """Return a model's DAG without building the dense ``adjacency_``."""
    nodes, edges = pd.Index(model.nodes_), model.edges_
    ends = nodes.get_indexer(edges.source), nodes.get_indexer(edges.target)
    return csr_array((np.ones(len(edges), dtype=np.int8), ends), shape=(len(nodes), len(nodes)))


def count_errors(data: Bunch, graph: np.ndarray | csr_array) -> float:
    """Count 1 for a missing, extra or reversed edge, and 0.5 for one left undirected."""
    return structural_hamming_distance(data.adjacency, graph, undirected_cost=0.5)


def collect(rows: Iterable[Row], name: str, quick: bool) -> pd.DataFrame:
    """Print each row as it comes and keep the table on disk, so that a stopped run loses none."""
    done = []
    for row in rows:
        done.append(row)
        print(*(f"{key}={_short(value)}" for key, value in row.items()), flush=True)
        pd.DataFrame(done).to_csv(output_path(f"{name}.csv", quick), index=False)
    return pd.DataFrame(done)


def show(table: pd.DataFrame) -> None:
    """Print a table of results."""
    print("\n" + table.to_string(index=False, na_rep="", float_format=_short))


def output_path(name: str, quick: bool) -> Path:
    """Return where to write a result. Those of quick runs are kept apart."""
    folder = OUTPUT / "quick" if quick else OUTPUT
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


def _short(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
