"""Compare the probabilities that the default search claims with the share of arrows that are true.

It also reports the share of false arrows among those that `select_edges(fdr=0.1)` calls.
"""

from functools import partial

import numpy as np
import pandas as pd
from harness import chosen_cases, estimator_for, output_path, parser, show

from skdag.datasets import make_eqtl_dag, make_mixed_dag

BINS = [0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1.0]
FDR = 0.1
CASES = {
    "unit-100-rows": partial(make_mixed_dag, 100, 100, 100, effects="unit"),
    "nominal-200-rows": partial(make_mixed_dag, 200, 100, 150, categorical_share=0.3),
    "nominal-1000-rows": partial(make_mixed_dag, 1000, 100, 200, categorical_share=0.3),
    "eqtl-100-rows": partial(make_eqtl_dag, 100, 100, 100, instrumented_share=1),
    "eqtl-550-rows": partial(make_eqtl_dag, 550, 100, 200, instrumented_share=0.3),
}


def arrows(case: str, seed: int) -> pd.DataFrame:
    """Return each arrow with some probability, whether it is true, and whether it is called."""
    data = CASES[case](random_state=seed)
    model = estimator_for(data).fit(data.frame)
    nodes, called = pd.Index(model.nodes_), model.select_edges(FDR)
    is_called = np.zeros(data.adjacency.shape, dtype=bool)
    is_called[nodes.get_indexer(called.source), nodes.get_indexer(called.target)] = True
    claimed = model.edge_posteriors_.astype(float)
    columns = {"claimed": claimed, "true": data.adjacency.toarray() != 0, "called": is_called}
    return pd.DataFrame({name: square[claimed > 0] for name, square in columns.items()})


def main() -> None:
    command = parser(__doc__, CASES)
    command.add_argument("--seeds", type=int, default=20, help="data sets a case (default: 20)")
    options = command.parse_args()
    seeds = range(1 if options.quick else options.seeds)
    claims = pd.concat(
        arrows(case, seed).assign(case=case) for case in chosen_cases(options) for seed in seeds
    )
    bins = claims.groupby(pd.cut(claims.claimed, BINS).rename("bin"), observed=True)
    table = bins.agg(claimed=("claimed", "mean"), true=("true", "mean"), arrows=("true", "size"))
    table.to_csv(output_path("calibration.csv", options.quick))
    show(table.reset_index())
    called = claims[claims.called].groupby("case", sort=False).true
    show(pd.DataFrame({"called": called.size(), "fdr": 1 - called.mean()}).reset_index())


if __name__ == "__main__":
    main()
