"""Extraction of a contract from a directory or git revision of MIOpen."""
