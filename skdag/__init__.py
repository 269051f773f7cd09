"""Causal graphs from mixed tables and eQTL data, in the scikit-learn style."""
