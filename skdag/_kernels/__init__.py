"""Compiled loops. They take plain arrays and import nothing from the rest of skdag."""
