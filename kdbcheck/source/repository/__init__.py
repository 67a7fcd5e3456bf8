"""MIOpen's files and commits, from a directory or from git."""
