"""`make bench`: kdbcheck against the cost of decompression, on a KDB of a release's size."""
