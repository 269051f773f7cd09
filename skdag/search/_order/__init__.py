"""The default search: orders, chains over DAGs, and independent runs of both."""
