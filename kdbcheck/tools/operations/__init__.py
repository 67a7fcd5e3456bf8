"""Convert operations between find-db keys, driver commands, oneDNN descriptors and PyTorch."""
