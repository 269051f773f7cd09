"""The posterior over DAGs: its support, its scores, its prior, its modes and its sampler."""
