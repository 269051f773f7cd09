"""The posterior over DAGs: its support, its two scores and its prior."""
