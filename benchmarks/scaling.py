"""Time skdag as its input grows, as it starts, and through each of its other interfaces.

genes-*    550 rows of a hub graph with two edges a gene; the largest uses n_jobs=2
rows-*     100 mixed columns with 200 edges
screen-*   that many cells of a screen of 1,000 genes and 300 targets, as a sparse AnnData of counts
jobs-*     as genes-*, on 10,000 genes, by n_jobs; equal `result`s mean equal graphs and posteriors
start-*    a whole new process that imports scikit-learn and pandas; that imports skdag and fits
           20 mixed columns; and that does so with no compiled kernels on disk
*-small    the other interfaces, on 550 rows of 20 nodes,
*-large    and of as many nodes as users bring to each

Each case has its own process, with one BLAS thread. All but start-* follow a tiny run of the same
work, which loads the compiled code.
"""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import pandas as pd
from anndata import AnnData
from harness import (
    Row,
    Task,
    chosen_cases,
    collect,
    count_errors,
    estimator_for,
    found_graph,
    measure,
    output_path,
    parser,
    show,
)
from interfaces import INTERFACES
from scipy.sparse import csr_matrix
from sklearn.utils import Bunch

from skdag import MixedDAG
from skdag.datasets import make_eqtl_dag, make_mixed_dag, make_screen

SMALL = 20  # nodes


def default_fit(data: Bunch, n_jobs: int = 1) -> Task:
    def describe(model: Any) -> Row:
        errors = count_errors(data, found_graph(model))
        result = joblib.hash(model.edges_.to_csv())[:8]
        return {"errors_per_edge": errors / data.adjacency.nnz, "result": result}

    return Task(partial(estimator_for(data, n_jobs=n_jobs).fit, data.frame), describe)


def fit_genes(n_genes: int, n_jobs: int = 1) -> Task:
    design = {"instrumented_share": 0, "graph": "hub", "random_state": 0}
    return default_fit(make_eqtl_dag(550, n_genes, 2 * n_genes, **design), n_jobs)


def fit_rows(n_rows: int) -> Task:
    return default_fit(make_mixed_dag(n_rows, 100, 200, categorical_share=0.3, random_state=0))


def fit_screen(n_cells: int) -> Task:
    n_genes = min(n_cells // 10, 1000)
    n_each = round(0.9 * n_cells / (0.3 * n_genes))
    design = {"n_per_target": n_each, "targeted_share": 0.3, "counts": True, "random_state": 0}
    data = make_screen(n_cells // 10, n_genes, **design)
    frame = data.pop("frame").rename(index=str)
    genes = frame[data.nodes]
    cells = AnnData(csr_matrix(genes), obs=frame[["intervention"]], var=genes.iloc[:0].T)

    def describe(model: Any) -> Row:
        return {"errors_per_edge": count_errors(data, found_graph(model)) / data.adjacency.nnz}

    return Task(partial(MixedDAG(interventions="intervention", n_jobs=2).fit, cells), describe)


# Each case is a task, its size, and the tiny size at which it warms up.
TASKS: dict[str, tuple[Callable[[int], Task], int, int]] = {
    "genes-500": (fit_genes, 500, SMALL),
    "genes-5000": (fit_genes, 5000, SMALL),
    "genes-20000": (partial(fit_genes, n_jobs=2), 20_000, SMALL),
    "rows-10000": (fit_rows, 10_000, 200),
    "rows-100000": (fit_rows, 100_000, 200),
    "screen-10000": (fit_screen, 10_000, 300),
    "screen-100000": (fit_screen, 100_000, 300),
    "jobs-1": (fit_genes, 10_000, SMALL),
    "jobs-2": (partial(fit_genes, n_jobs=2), 10_000, SMALL),
} | {
    f"{name}-{label}": (task, size, 10)
    for name, (task, large) in INTERFACES.items()
    for label, size in (("small", SMALL), ("large", large))
}

FIT_SCRIPT = f"""
from skdag import MixedDAG
from skdag.datasets import make_mixed_dag
MixedDAG().fit(make_mixed_dag(n_nodes={SMALL}, random_state=0).frame)
"""
STARTS = ["start-imports", "start-fit", "start-compile"]

# Each compares a measure between two cases.
COMPARISONS = [
    ("cpu_s", "genes-5000", "genes-500"),
    ("cpu_s", "screen-100000", "screen-10000"),
    ("errors_per_edge", "genes-5000", "genes-500"),
    ("cpu_s", "rows-100000", "rows-10000"),
    ("wall_s", "jobs-1", "jobs-2"),
    ("wall_s", "start-fit", "start-imports"),
]


def size_of(case: str, quick: bool) -> int:
    _, size, tiny = TASKS[case]
    return tiny + size // 200 if quick else size


def prepare(case: str, quick: bool) -> Task:
    task, _, tiny = TASKS[case]
    task(tiny).work()
    return task(size_of(case, quick))


def run_script(script: str, **environment: str) -> Row:
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | environment, stderr=subprocess.PIPE
    )
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    sys.stderr.write(done.stderr.decode())
    status = "compiled, and said so" if b"compiling" in done.stderr else "ok"
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return {"status": "failed" if done.returncode else status, "cpu_s": cpu, "wall_s": wall}


def time_start(case: str, quick: bool) -> Row:
    if case == "start-compile":
        with TemporaryDirectory() as empty:
            return run_script(FIT_SCRIPT, NUMBA_CACHE_DIR=empty)
    script = FIT_SCRIPT if case == "start-fit" else "import pandas, sklearn"
    runs = [run_script(script) for _ in range(2 if quick else 5)]  # the first may compile
    return min(runs, key=lambda run: run["wall_s"])


def compare(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the ratio and difference for each comparison whose two cases finished."""
    values = runs.set_index("case").stack().dropna()
    rows = []
    for figure, case, other in COMPARISONS:
        if (case, figure) in values and (other, figure) in values:
            first, second = values[case, figure], values[other, figure]
            ratio = first / second if second else float("nan")
            rows.append((figure, case, other, ratio, first - second))
    return pd.DataFrame(rows, columns=["measure", "case", "against", "ratio", "difference"])


def main() -> None:
    command = parser(__doc__, [*STARTS, *TASKS])
    command.add_argument("--limit", type=float, default=600, help="seconds a case (default: 600)")
    options = command.parse_args()

    def rows() -> Iterator[Row]:
        for case in chosen_cases(options):
            if case in STARTS:
                yield {"case": case, "size": SMALL, **time_start(case, options.quick)}
            else:
                result = measure(prepare, case, options.quick, limit=options.limit)
                yield {"case": case, "size": size_of(case, options.quick), **result}

    runs = collect(rows(), "scaling", options.quick)
    show(runs)
    if not (comparisons := compare(runs)).empty:
        comparisons.to_csv(output_path("scaling-comparisons.csv", options.quick), index=False)
        show(comparisons)


if __name__ == "__main__":
    main()
