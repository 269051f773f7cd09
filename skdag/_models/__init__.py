"""Node models: the distribution of one variable given others."""
