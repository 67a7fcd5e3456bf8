"""The contents of a kernel database: rows, code objects and their targets."""
