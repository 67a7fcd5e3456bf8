"""Derive findings and verdicts from rows, contracts and builds."""
