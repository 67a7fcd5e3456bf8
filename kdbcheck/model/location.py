"""A location in source code."""

from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Location:
    """A line of MIOpen's source. `path` is relative to the `--source` directory."""

    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"
