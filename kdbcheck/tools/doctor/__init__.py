"""`kdbcheck doctor`: find the files that MIOpen would load, their problems and repair commands."""
