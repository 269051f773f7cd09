"""Count right and wrong calls on real tables whose columns have a known order.

A call is an arrow of `select_edges(fdr=0.1)`, or a directed edge of andrey's BOSS. It is right if
it runs from an earlier tier to a later one, wrong if it runs back, and not judged within a tier. No
method is told the tiers. `classical` is skdag with no factors, pairs, curves or checks. The peer
gets the complete rows. `wrong_share` is the mean over tables of wrong / (right + wrong + 2), and
`reach` that of the right calls over the peer's, up to 1. The held-out tables, which were
labelled after the score's terms were chosen, are summed apart. Needs the `benchmarks` extra.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from harness import Row, chosen_cases, collect, parser, show
from outside_tables import HELD_OUT, TIERS, load
from peers import run_andrey_boss
from sklearn.utils import Bunch

from skdag import MixedDAG
from skdag.search import OrderSearch

Calls = list[tuple[str, str]]


def skdag_calls(frame: pd.DataFrame, **options: Any) -> Calls:
    called = MixedDAG(search=OrderSearch(**options)).fit(frame).select_edges(fdr=0.1)
    return list(zip(called.source, called.target, strict=True))


def boss_calls(frame: pd.DataFrame) -> Calls:
    labels = dict.fromkeys(frame.select_dtypes(exclude="number"), "category")
    graph = run_andrey_boss(Bunch(frame=frame.dropna().astype(labels)))
    return [tuple(frame.columns[ends]) for ends in np.argwhere(graph > graph.T)]


METHODS: dict[str, Callable[[pd.DataFrame], Calls]] = {
    "skdag": skdag_calls,
    "classical": partial(skdag_calls, n_factors=0, confounding=False, nonlinear=False),
    "andrey-boss": boss_calls,
}


def judge(names: list[str], methods: list[str]) -> Iterator[Row]:
    for name in names:
        frame, tiers = load(name)
        for method in methods:
            steps = np.array([tiers[b] - tiers[a] for a, b in METHODS[method](frame)])
            yield {
                "table": name,
                "method": method,
                "right": sum(steps > 0),
                "wrong": sum(steps < 0),
            }


def summarize(calls: pd.DataFrame) -> pd.DataFrame:
    of_peer = calls[calls.method == "andrey-boss"].set_index("table").right.clip(lower=1)
    calls = calls.assign(
        held_out=calls.table.isin(HELD_OUT),
        wrong_share=calls.wrong / (calls.right + calls.wrong + 2),
        reach=(calls.right / calls.table.map(of_peer)).clip(upper=1),
    )
    totals = {"right": "sum", "wrong": "sum", "wrong_share": "mean", "reach": "mean"}
    return calls.groupby(["held_out", "method"], sort=False).agg(totals).reset_index()


def main() -> None:
    command = parser(__doc__, TIERS)
    command.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    options = command.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # about kinds and the order of the rows
    names = chosen_cases(options)[: 2 if options.quick else None]
    show(summarize(collect(judge(names, options.methods), "outside", options.quick)))


if __name__ == "__main__":
    main()
