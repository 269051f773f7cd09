"""What drives the progression of diabetes? Data of Efron et al. (2004), from scikit-learn."""

from sklearn.datasets import load_diabetes

from skdag import Knowledge, MixedDAG

names = {"s1": "cholesterol", "s2": "LDL", "s3": "HDL", "s5": "triglycerides", "s6": "glucose"}
patients = load_diabetes(as_frame=True, scaled=False).frame.drop(columns="s4")
patients = patients.rename(columns=names | {"target": "progression"})

model = MixedDAG(knowledge=Knowledge(roots=["age", "sex"], sinks=["progression"])).fit(patients)
print(model.edges_.loc[:, :"effect"].round(2).to_string(index=False))
