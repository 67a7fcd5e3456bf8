"""A simulated GPU: a replacement for the HIP runtime, and the trace that it writes.

A program loads device.c twice. The copy in `LD_PRELOAD` implements HIP's functions. The copy in
`LD_AUDIT` rewrites the symbol table of a real runtime when that is mapped, so that each export
resolves to the first copy, or to a stub that records its name and fails. This also covers `dlopen`
by path, and every symbol version.

Each record is appended with a single write, so threads, forks and crashes lose no records.
"""
