"""Discovery and use of the ROCm installs, compilers and GPUs of a machine."""
