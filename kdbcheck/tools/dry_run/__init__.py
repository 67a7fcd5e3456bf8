"""`dry-run`: run MIOpen on a simulated GPU, and check each lookup and launch."""
