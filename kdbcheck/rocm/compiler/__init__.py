"""Compile MIOpen's kernel sources with clang, in the same way as MIOpen does."""
