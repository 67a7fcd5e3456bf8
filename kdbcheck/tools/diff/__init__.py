"""Compare two sources, contracts or KDBs."""
