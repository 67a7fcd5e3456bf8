"""One module per kind of problem. Each `check` function yields findings for an inventory."""
