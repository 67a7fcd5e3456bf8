"""`make fuzz`: coverage-guided fuzzing of kdbcheck's own parsers."""
