"""Repeat the simulation studies of the mDAG and sirDAG papers, and draw their figures.

mdag-*: Zhong et al. (2020). Sensitivity, specificity and FDR of edges and of arrows, for every
combination of 100 or 1,000 rows, 10% or 20% categorical nodes, and three graphs: 100 or 500 nodes
with as many edges, and a dense one of 100 nodes and 500 edges. Conservative PC takes level codes
as numbers, as it does there.

sirdag-*: Ha and Sun (2020). Structural Hamming distance against alpha on 550 rows, where an
undirected edge costs 1. Every gene has SNPs, and a method is given those of all, 30% or none of
the genes. Meek's rules and conservative PC use none, as there.

The default and mDAG give every edge a direction. "default, settled" and the rest leave some
undirected. The papers' full size is `--replicates 100 --genes 764`.
Needs the `benchmarks` extra.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, product
from typing import Any

import numpy as np
from conservative_pc import conservative_pc
from harness import (
    Row,
    as_numbers,
    chosen_cases,
    collect,
    estimator_for,
    output_path,
    parser,
    show,
)
from joblib import Parallel, delayed
from paper_figures import MEASURES, draw_mdag, draw_sirdag
from sklearn.utils import Bunch

from skdag import metrics
from skdag.datasets import make_eqtl_dag, make_mixed_dag
from skdag.independence import FisherZTest, PermutationTest
from skdag.neighborhood import LassoSelector, LogPenaltySelector
from skdag.search import HillClimbing, MeekRules, SequentialAveraging

Method = Callable[[Bunch, float], np.ndarray]


def skdag_method(graph: str, **params: Any) -> Method:
    """Return a method that fits skdag and reports the attribute ``graph``."""

    def method(data: Bunch, alpha: float) -> np.ndarray:
        return getattr(estimator_for(data, alpha=alpha, **params).fit(data.frame), graph)

    return method


def run_conservative_pc(data: Bunch, alpha: float) -> np.ndarray:
    return conservative_pc(as_numbers(data.frame[data.nodes]), alpha)


MDAG_CASES = {
    f"mdag-n{n_rows}-p{n_nodes}-e{n_edges}-cat{percent}": (n_rows, n_nodes, n_edges, percent / 100)
    for n_nodes, n_edges in ((100, 100), (500, 500), (100, 500))
    for n_rows, percent in product((100, 1000), (10, 20))
}
MDAG_ALPHA = 0.05
on_mdag_skeleton = partial(skdag_method, selector=LassoSelector(), ci_test=PermutationTest())
MDAG_METHODS = {
    "default": skdag_method("adjacency_"),
    "mDAG": on_mdag_skeleton("adjacency_", search=HillClimbing()),
    "Meek's rules": on_mdag_skeleton("pdag_", search=MeekRules()),
    "conservative PC": run_conservative_pc,
}

# Each case is a kind of graph, its edges per gene, and its SNPs per gene.
SIRDAG_CASES = {
    "sirdag-sparse": ("uniform", 1, 1),
    "sirdag-dense": ("uniform", 2, 1),
    "sirdag-two-snps": ("uniform", 1, 2),
    "sirdag-hubs": ("hub", 1, 1),
}
ALPHAS = (0.0001, 0.001, 0.01, 0.05)
INSTRUMENTED = {"all": 1.0, "some": 0.3, "none": 0.0}
on_penpc_skeleton = partial(
    skdag_method, "pdag_", selector=LogPenaltySelector(), ci_test=FisherZTest()
)
SIRDAG_METHODS = {
    "default": skdag_method("adjacency_"),
    "default, settled": skdag_method("pdag_"),
    "sirDAG": on_penpc_skeleton(search=SequentialAveraging()),
    "sirDAG, normal-gamma": on_penpc_skeleton(search=SequentialAveraging("normal-gamma")),
}
SIRDAG_BASELINES = {
    "Meek's rules": on_penpc_skeleton(search=MeekRules()),
    "conservative PC": run_conservative_pc,
}


def timed(method: Method, data: Bunch, alpha: float) -> tuple[np.ndarray, float]:
    start = time.process_time()
    return method(data, alpha), time.process_time() - start


def mdag_replicate(case: str, seed: int, quick: bool) -> list[Row]:
    n_rows, n_nodes, n_edges, share = MDAG_CASES[case]
    if quick:
        n_nodes, n_edges = 10 + n_nodes // 50, 10 + n_edges // 50
    data = make_mixed_dag(
        n_rows, n_nodes, n_edges, categorical_share=share, effects="unit", random_state=seed
    )
    rows = []
    for name, method in MDAG_METHODS.items():
        graph, seconds = timed(method, data, MDAG_ALPHA)
        scores = metrics.skeleton_scores(data.adjacency, graph)
        scores += metrics.arrow_scores(data.adjacency, graph)
        measured = dict(zip(MEASURES, scores, strict=True))
        rows.append({"case": case, "method": name, "seed": seed, **measured, "cpu_s": seconds})
    return rows


def sirdag_replicate(
    case: str, seed: int, n_genes: int, alphas: list[float], skipped: list[str]
) -> list[Row]:
    kind, edges_per_gene, n_snps = SIRDAG_CASES[case]
    design = {"instrumented_share": 1, "snps_per_gene": n_snps, "graph": kind}
    complete = make_eqtl_dag(550, n_genes, edges_per_gene * n_genes, **design, random_state=seed)
    rows = []
    for instrumented, share in INSTRUMENTED.items():
        data = keep_instruments(complete, share)
        methods = SIRDAG_METHODS if share else SIRDAG_METHODS | SIRDAG_BASELINES
        for (name, method), alpha in product(methods.items(), alphas):
            if name in skipped:
                continue
            graph, seconds = timed(method, data, alpha)
            distance = metrics.structural_hamming_distance(data.adjacency, graph)
            setting = {"case": case, "instrumented": instrumented, "method": name, "alpha": alpha}
            rows.append({**setting, "seed": seed, "distance": distance, "cpu_s": seconds})
    return rows


def keep_instruments(data: Bunch, share: float) -> Bunch:
    """Drop the SNPs of all but a share of the genes, whose order is already random."""
    kept = {gene: data.instruments[gene] for gene in data.nodes[: round(share * len(data.nodes))]}
    frame = data.frame[[*data.nodes, *chain(*kept.values())]]
    return Bunch(**{**data, "frame": frame, "instruments": kept})


def main() -> None:
    command = parser(__doc__, [*MDAG_CASES, *SIRDAG_CASES])
    command.add_argument("--replicates", type=int, default=2, help="data sets a case (default: 2)")
    command.add_argument("--genes", type=int, default=100, help="of sirdag-* (default: 100)")
    command.add_argument("--alphas", type=float, nargs="+", default=ALPHAS, help="of sirdag-*")
    command.add_argument(
        "--skip", nargs="+", choices=SIRDAG_METHODS, default=[], help="methods of sirdag-*"
    )
    command.add_argument("--jobs", type=int, default=1, help="processes (default: 1)")
    options = command.parse_args()
    seeds = range(1 if options.quick else options.replicates)

    def run(replicate: Callable[..., list[Row]], cases: list[str], *more: Any) -> Iterator[Row]:
        work = (delayed(replicate)(case, seed, *more) for seed, case in product(seeds, cases))
        return chain.from_iterable(Parallel(options.jobs, return_as="generator")(work))

    if cases := [case for case in chosen_cases(options) if case in MDAG_CASES]:
        runs = collect(run(mdag_replicate, cases, options.quick), "mdag", options.quick)
        show(runs.groupby(["case", "method"], sort=False, as_index=False)[MEASURES].mean())
        draw_mdag(runs).savefig(output_path("mdag.png", options.quick), dpi=150)

    if cases := [case for case in chosen_cases(options) if case in SIRDAG_CASES]:
        n_genes = 12 if options.quick else options.genes
        rows = run(sirdag_replicate, cases, n_genes, options.alphas, options.skip)
        runs = collect(rows, "sirdag", options.quick)
        settings = ["case", "instrumented", "method"]
        show(runs.pivot_table("distance", settings, "alpha", sort=False).reset_index())
        figure = draw_sirdag(runs, baselines=list(SIRDAG_BASELINES))
        figure.savefig(output_path("sirdag.png", options.quick), dpi=150)


if __name__ == "__main__":
    main()
