"""The kinds of node, and their models."""
