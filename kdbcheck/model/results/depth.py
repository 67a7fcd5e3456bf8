"""How deeply rows were checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class Depth(StrEnum):
    """What rows were compared with."""

    READ = "read"  # the source, by static analysis
    RECOMPILE = "recompile"  # the source, and a fresh build
    RUN = "run"  # what the library loads and passes


class RecompileOutcome(StrEnum):
    """The outcome of recompiling a row."""

    IDENTICAL = "identical"
    DIFFERENT = "different"
    CODE_NOT_COMPARED = "code_not_compared"  # The kernels match, but the compilers differ.
    NOT_BUILT = "not_built"
    SKIPPED = "skipped"  # Static analysis had already found it stale, unreadable or unused.


@dataclass(frozen=True)
class Recompilation:
    """The compiler that recompiled a file's rows, and each row's outcome by row id."""

    compiler: str
    rows: Mapping[int, RecompileOutcome]
    chosen: Path | None = None  # as `--compiler` named it

    def count_rows(self, outcome: RecompileOutcome) -> int:
        return sum(row_outcome is outcome for row_outcome in self.rows.values())
