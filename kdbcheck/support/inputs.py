"""Detect whether an output would overwrite one of kdbcheck's inputs."""

import os
from collections.abc import Iterable
from pathlib import Path

# An auto-detected checkout is not an input on the command line, so file names are checked too.
_SOURCE_SUFFIXES = (
    *(".c", ".cc", ".cpp", ".h", ".hh", ".hpp", ".hip", ".cl", ".s", ".inc", ".in"),
    *(".cmake", "cmakelists.txt", ".dvc", "db.txt"),
)
_SOURCE_DIRECTORIES = {"src", "include", ".git"}
_REPORT_SUFFIXES = (".json", ".xml", ".sarif", ".html", ".htm")


def overwrites_input(output: Path, inputs: Iterable[Path]) -> bool:
    """Return whether `output` is one of `inputs`, or a source file by its name or directory."""
    target = Path(os.path.realpath(output))
    if os.path.isfile(target) and target.name.lower().endswith(_SOURCE_SUFFIXES):
        return True
    return any(_is_same_file(output, path) or _is_source_in(target, path) for path in inputs)


def _is_source_in(target: Path, directory: Path) -> bool:
    directory = Path(os.path.realpath(directory))
    if not (os.path.isfile(target) and target.is_relative_to(directory)):
        return False
    is_git_directory = os.path.isfile(directory / "HEAD") and os.path.isdir(directory / "objects")
    in_source = is_git_directory or _SOURCE_DIRECTORIES & set(target.relative_to(directory).parts)
    return bool(in_source) and not target.name.lower().endswith(_REPORT_SUFFIXES)


def _is_same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)
