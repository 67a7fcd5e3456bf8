"""Digests of a kernel file's code, which do not depend on comments or whitespace."""
