"""The output path and format of a report."""

import contextlib
import io
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from kdbcheck.report.formats import FORMAT_BY_SUFFIX, FORMATS
from kdbcheck.support.atomic import make_write_error, open_atomic_output
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.inputs import overwrites_input

_DATABASE_SUFFIXES = (".kdb", ".ukdb", ".kdb.bz2", ".ukdb.bz2", "kdb-wal", "kdb-shm", "kdb-journal")
_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/")


@dataclass(frozen=True)
class Destination:
    """A report's format and detail, and the file or stream that it goes to."""

    format: str = "text"
    path: Path | None = None  # None is standard output
    verbose: bool = False

    @contextlib.contextmanager
    def open(self) -> Iterator[TextIO]:
        """Open a stream for the report. A regular file is replaced atomically."""
        if self.path is None:
            yield sys.stdout
        elif _is_device(self.path):
            with self.path.open("w", encoding="utf-8", newline="\n") as stream:
                yield stream
        else:
            with open_atomic_output(Path(os.path.realpath(self.path))) as file:
                stream = io.TextIOWrapper(file, encoding="utf-8", newline="\n")
                yield stream
                stream.detach()  # Flush, but leave the file open for the atomic replacement.


def choose_destination(
    requested: str | None,
    output: Path | None,
    inputs: Iterable[Path | None] = (),
    formats: Sequence[str] = FORMATS,
    verbose: bool = False,
) -> Destination:
    """Resolve `--format` and `-o`. Call it before the work, so that invalid values fail early."""
    if output is None or str(output) == "-":
        return Destination(requested or "text", None, verbose)
    _check_output(output, [path for path in inputs if path is not None])
    format_name = requested or _infer_format(output)
    if format_name not in formats:
        raise KdbcheckError(
            f"the name {output} asks for {format_name}, which this command does not write",
            f"Give --format {' or '.join(formats)}",
        )
    return Destination(format_name, output, verbose)


def _infer_format(output: Path) -> str:
    name = output.name.lower()
    return next(
        (format_name for suffix, format_name in FORMAT_BY_SUFFIX.items() if name.endswith(suffix)),
        "text",
    )


def protect_inputs(output: Path | None, inputs: Iterable[Path]) -> None:
    if output and overwrites_input(output, inputs):
        raise KdbcheckError(f"-o {output} would overwrite an input", "Name another file")


def _check_output(output: Path, inputs: Sequence[Path]) -> None:
    protect_inputs(output, inputs)
    target = Path(os.path.realpath(output))
    if any(path.name.lower().endswith(_DATABASE_SUFFIXES) for path in (output, target)):
        raise KdbcheckError(
            f"-o {output} names a kernel database, but this command writes a report",
            "Name another file, such as report.json",
        )
    if os.path.isdir(output):
        raise make_write_error(output, "it is a folder")
    if _is_device(output):
        return
    if not os.path.isdir(target.parent):
        raise make_write_error(output, f"the folder {target.parent} does not exist")
    if not os.access(target.parent, os.W_OK):
        raise make_write_error(output, f"the folder {target.parent} is not writable")


def _is_device(path: Path) -> bool:
    """Return whether `path` must be written to and not replaced, like /dev/null or a named pipe."""
    return os.path.exists(path) and (not os.path.isfile(path) or str(path).startswith(_STREAMS))
