"""Which cytokines lead to an ascending infection, and through which does a SNP act?

A simulated study after Zhong et al. (2020): a panel of cytokines, a SNP, and a binary outcome.
Run it with ``python cytokine_study.py``; it writes ``cytokine_study.png``.
"""

import numpy as np

from skdag import Knowledge, MixedDAG
from skdag.datasets import make_mixed_dag
from skdag.effects import mediation, total_effects

# The cytokines act on one another. The SNP raises one of them, and two make the infection ascend.
CYTOKINES = ["CXCL9", "CXCL10", "CXCL11", "IFNG", "TNF", "IL1B", "IL6", "IL10", "IL17A", "CCL4"]
rng = np.random.default_rng(0)
panel = make_mixed_dag(600, len(CYTOKINES), categorical_share=0, random_state=rng)
X = panel.frame.set_axis(CYTOKINES, axis=1)
X["snp"] = rng.binomial(2, 0.3, len(X))
X["age"] = rng.uniform(18, 45, len(X))
mediator, driver = X.columns[np.argsort(panel.adjacency.sum(axis=1), kind="stable")[:2]]
X[mediator] += 0.8 * X["snp"]
log_odds = 1.2 * X[mediator] - 0.9 * X[driver] - 0.06 * (X["age"] - 30) - 1
X["ascension"] = np.where(log_odds > rng.logistic(size=len(X)), "yes", "no")
print(f"Truth: snp -> {mediator} -> ascension <- {driver}")

# Nothing in the table causes a genotype or an age, and ascension was assessed last.
model = MixedDAG(knowledge=Knowledge(roots=["snp", "age"], sinks=["ascension"])).fit(X)
print(model.edges_[["source", "target", "probability", "directed", "evidence"]].round(2))

effects = total_effects(model, X, "ascension")
print(effects[["level", "effect", "ci_low", "ci_high", "fdr", "parents"]].head(6).round(3))

tests = mediation(X, "snp", "ascension", CYTOKINES, covariates="age")
print(tests[["effect", "direct_effect", "p_value", "fdr"]].head(3).round(3))

per_sd = (effects["effect"] * effects["scale"]).rename("log odds ratio per SD")
model.plot(effects=per_sd).figure_.savefig("cytokine_study.png", dpi=200)
