"""Merge the rows of several KDBs into one."""
