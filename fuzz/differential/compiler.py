"""Compile generated programs in batches, since starting clang is most of their cost."""

import re
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fuzz.differential.grammar import Program

CLANG = "clang-19"


@dataclass(frozen=True)
class ComparisonResult:
    """The result of comparing kdbcheck with clang on one program that compiles."""

    program: Program
    resolved: bool
    disagreement: str | None = None


def compile_valid_programs(
    programs: Sequence[Program],
    make_unit: Callable[[Sequence[Program]], str],
    options: Sequence[str | Path],
    directory: Path,
) -> list[Program]:
    """Compile `make_unit(programs)` to `directory/output`, and return the programs included.

    A grammar cannot detect an ambiguous overload, so programs for which clang reports errors are
    omitted.
    """
    valid = list(programs)
    while valid:
        command = [CLANG, "-w", "-ferror-limit=0", "-ftemplate-backtrace-limit=0", "-o", "output"]
        result = subprocess.run(
            [*command, *options],
            input=make_unit(valid),
            cwd=directory,
            capture_output=True,
            text=True,
        )
        if result.returncode == 0:
            break
        rejected = set(re.findall(r"\b(p\d+)\.\w+:\d+", result.stderr))
        if not rejected:
            raise RuntimeError(f"{CLANG} failed, and names no program:\n{result.stderr[-4000:]}")
        valid = [program for program in valid if program.name not in rejected]
    return valid
