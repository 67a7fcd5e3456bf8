"""Symbolic values, which represent all executions of a program, and reasoning about them."""
