"""Parse offload bundles, ELF notes and their metadata into kernels and a target."""
