"""`kdbcheck triage`: `log` finds a log's `symptoms`, and `checks` tests them against the KDBs."""
