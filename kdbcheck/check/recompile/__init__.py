"""Recompile rows from their keys, and compare the results with the stored binaries."""
