"""What GPUs and their runtimes can load. docs/reference/targets.md cites each figure's source."""
