"""File, process and text utilities that are independent of MIOpen."""
