"""Run skdag beside the causal discovery packages that pip installs, on the same data.

Each fit has its own process and one thread, and follows a small fit that loads its code.
skdag runs with its defaults, posteriors included. Every peer has a BIC multiplier of 2.
andrey's BOSS uses its degenerate-Gaussian score on mixed data; the other peers have no mixed
score and take level codes as numbers. SNPs are columns that the peers may use, and andrey is
told which gene each acts on. Errors count edges between nodes only: 1 if missing, extra or
reversed, and 0.5 if left undirected. Every process imports skdag to simulate the data, so
`added_mb` compares memory more fairly than `peak_mb`.

Each `rough-*` case breaks a textbook assumption. There the peers get the table as an expert would
prepare it, and skdag gets it raw. Needs the `benchmarks` extra.
"""

import random
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from harness import (
    Row,
    Task,
    as_numbers,
    chosen_cases,
    collect,
    count_errors,
    estimator_for,
    found_graph,
    measure,
    parser,
    show,
)
from rough_tables import SIMULATORS
from scipy.sparse import csr_array
from sklearn.utils import Bunch

from skdag.datasets import make_eqtl_dag, make_mixed_dag

BIC_MULTIPLIER = 2.0

# Each case is a simulator, and its numbers of rows, nodes and edges.
CASES: dict[str, tuple[Callable[..., Bunch], int, int, int]] = {
    "gaussian-100": (partial(make_eqtl_dag, instrumented_share=0), 1000, 100, 200),
    "gaussian-1000": (partial(make_eqtl_dag, instrumented_share=0), 2000, 1000, 2000),
    "nominal-100": (partial(make_mixed_dag, categorical_share=0.3), 1000, 100, 200),
    "unit-100": (partial(make_mixed_dag, effects="unit"), 1000, 100, 100),
    "eqtl-100": (partial(make_eqtl_dag, instrumented_share=0.3), 550, 100, 200),
    "eqtl-764": (partial(make_eqtl_dag, instrumented_share=0.1), 550, 764, 1500),
} | {f"rough-{name}": (simulate, 1000, 100, 150) for name, simulate in SIMULATORS.items()}


def run_skdag(data: Bunch) -> csr_array:
    return found_graph(estimator_for(data).fit(data.frame))


def run_flop(data: Bunch, restarts: int) -> np.ndarray:
    import flopsearch

    values = as_numbers(data.frame)
    standardized = (values - values.mean(axis=0)) / values.std(axis=0)
    return flopsearch.flop(standardized, BIC_MULTIPLIER, restarts=restarts) != 0


def run_andrey_boss(data: Bunch) -> np.ndarray:
    import andrey

    categorical = np.flatnonzero(data.frame.dtypes == "category").tolist()
    score = "local_score_degen_gauss" if categorical else "local_score_BIC_from_cov"
    return _run_andrey(andrey.boss, data, score_func=score, categorical=categorical)


def run_andrey_xges(data: Bunch) -> np.ndarray:
    import andrey

    return _run_andrey(andrey.xges, data)


def _run_andrey(search: Callable[..., Any], data: Bunch, **options: Any) -> np.ndarray:
    import andrey

    warnings.simplefilter("ignore", andrey.DataTypeWarning)  # codes are numbers on purpose
    if data.get("instruments"):
        number = data.frame.columns.get_loc
        own = {(number(s), number(gene)) for gene, snps in data.instruments.items() for s in snps}
        touching = set(product({snp for snp, _ in own}, range(data.frame.shape[1])))
        touching |= {(other, snp) for snp, other in touching}
        others = [pair for pair in sorted(touching - own) if pair[0] != pair[1]]
        options["knowledge"] = andrey.Knowledge(required=sorted(own), forbidden=others)
    found = search(as_numbers(data.frame), lambda_value=BIC_MULTIPLIER, **options)
    return found.structure.to_numpy() == 1  # an edge leaves a node where its mark is a tail


def run_causal_learn(data: Bunch) -> np.ndarray:
    from causallearn.search.PermutationBased.BOSS import boss

    random.seed(0)  # it shuffles with the global generator
    penalty = {"lambda_value": BIC_MULTIPLIER / 2}  # its plain BIC is 0.5
    return boss(as_numbers(data.frame), parameters=penalty, verbose=False).graph == -1


METHODS: dict[str, Callable[[Bunch], Any]] = {
    "skdag": run_skdag,
    "flop": partial(run_flop, restarts=0),
    "flop-10-restarts": partial(run_flop, restarts=10),
    "andrey-boss": run_andrey_boss,
    "andrey-xges": run_andrey_xges,
    "causal-learn-boss": run_causal_learn,
}


def prepare(case: str, method: str, seed: int, quick: bool) -> Task:
    simulate, n_rows, n_nodes, n_edges = CASES[case]
    small = simulate(300, 12, 12 * n_edges // n_nodes, random_state=seed)
    METHODS[method](small)
    data = small if quick else simulate(n_rows, n_nodes, n_edges, random_state=seed)
    if method != "skdag":
        data.frame = data.get("prepared", data.frame)
    nodes = slice(len(data.nodes))
    return Task(
        lambda: METHODS[method](data),
        lambda graph: {"errors": count_errors(data, graph[nodes, nodes])},
    )


def main() -> None:
    command = parser(__doc__, CASES)
    command.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    command.add_argument("--seeds", type=int, default=1, help="data sets a case (default: 1)")
    command.add_argument("--limit", type=float, default=120, help="seconds a fit (default: 120)")
    options = command.parse_args()

    def rows() -> Iterator[Row]:
        for case, seed, method in product(
            chosen_cases(options), range(options.seeds), options.methods
        ):
            result = measure(prepare, case, method, seed, options.quick, limit=options.limit)
            yield {"case": case, "method": method, "seed": seed, **result}

    show(summarize(collect(rows(), "peers", options.quick)))


def summarize(runs: pd.DataFrame) -> pd.DataFrame:
    """Average over seeds, leaving a method blank unless it finished them all."""
    figures = ["errors", "cpu_s", "wall_s", "peak_mb", "added_mb"]
    groups = runs.reindex(columns=["case", "method", "status", *figures]).groupby(
        ["case", "method"], sort=False
    )
    table = groups[figures].agg(lambda values: values.mean(skipna=False))
    table["status"] = groups.status.agg(lambda statuses: ", ".join(statuses.unique()))
    table = table.reset_index()
    ours = table[table.method == "skdag"].set_index("case").cpu_s
    return table.assign(cpu_over_skdag=table.cpu_s / table.case.map(ours))


if __name__ == "__main__":
    main()
