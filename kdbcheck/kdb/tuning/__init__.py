"""The find-db and the perf-db, which record the solver and the parameters for each problem."""
