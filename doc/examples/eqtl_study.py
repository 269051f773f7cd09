"""From expression, covariates and genotypes to the genes that act on survival.

A simulated study after Ha and Sun (2020). Run it with ``python eqtl_study.py``; it writes
``eqtl_study.png``.
"""

import numpy as np
import pandas as pd

from skdag import SurrogateInterventionDAG
from skdag.datasets import make_eqtl_dag
from skdag.effects import survival_effects
from skdag.eqtl import cis_instruments
from skdag.metrics import arrow_scores
from skdag.preprocessing import Residualizer

# Sixty genes, 5 Mb apart, with ten SNPs near each. Half of the genes have one true eQTL.
rng = np.random.default_rng(0)
study = make_eqtl_dag(550, 60, 80, instrumented_share=0.5, random_state=rng)
genes, n_patients = list(study.nodes), len(study.frame)
gene_positions = pd.DataFrame({"chromosome": 1, "position": 5e6 * np.arange(1, 61)}, genes)
snp_positions = gene_positions.loc[np.repeat(genes, 10)]
snp_positions.index = snps = [f"{gene}_snp{k}" for gene in genes for k in range(10)]
snp_positions["position"] += rng.integers(-500_000, 500_000, len(snps))
genotypes = pd.DataFrame(rng.binomial(2, 0.3, (n_patients, len(snps))), columns=snps)
genotypes.update(study.frame)

# Age and three genes act on survival. Age and the plate also shift what is measured.
clinical = pd.DataFrame({"age": rng.normal(60, 10, n_patients)})
clinical["plate"] = rng.choice(["A", "B", "C", "D"], n_patients)
prognostic = pd.Series([0.7, -0.6, 0.5], rng.choice(genes, 3, replace=False))
log_hazard = study.frame[prognostic.index] @ prognostic + 0.03 * (clinical["age"] - 60)
death, last_visit = rng.exponential(8 * np.exp(-log_hazard)), rng.uniform(2, 15, n_patients)
years, status = np.minimum(death, last_visit), np.where(death < last_visit, "dead", "alive")
nuisance = pd.get_dummies(clinical, dtype=float).assign(age=clinical["age"] / 20)
expression = study.frame[genes] + nuisance.to_numpy() @ rng.normal(size=(5, len(genes)))
print("Truly prognostic:", prognostic.to_dict())

# 1. Take the covariates out of expression and genotypes.
raw = pd.concat([clinical, expression, genotypes], axis=1)
adjusted = Residualizer(["age", "plate"]).fit_transform(raw)

# 2. Keep each gene's best cis-eQTL.
eqtls = cis_instruments(adjusted[genes], adjusted[snps], gene_positions, snp_positions)
print(f"{len(eqtls)} genes have an instrument")

# 3. Fit the graph to the genes and the chosen SNPs.
X = adjusted[[*genes, *eqtls["snp"].unique()]]
model = SurrogateInterventionDAG(eqtls).fit(X)
print(arrow_scores(study.adjacency, model.pdag_))

# 4. Rank the genes, and draw the surroundings of the strongest.
ranking = survival_effects(model, X, years, status, covariates=clinical["age"])
print(ranking[["effect", "standard_error", "fdr", "concordance", "parents"]].head(8).round(3))

per_sd = ranking["effect"].rename("log hazard ratio per SD")
display = model.plot(focus=ranking.index[:5], effects=per_sd)
display.figure_.savefig("eqtl_study.png", dpi=200)
