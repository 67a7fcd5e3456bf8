"""Read a find-db, which lists for each problem the solvers that can run it, fastest first."""

import bz2
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kdbcheck.kdb.tuning.model import parse_tuning_name
from kdbcheck.model.data_types import DataType
from kdbcheck.model.find_db import FindDbChoices, FirstChoice
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.textfile import read_bytes, sniff_encoding
from kdbcheck.tools.operations.findkey import KEY

_MAX_LINE = 65_536
_KEY_START = re.compile(r"[0-9]+-[0-9]+-[0-9]+-")
_TYPE = re.compile("|".join(kind.value for kind in DataType))
_NEXT_STEP = "Give --find-db a file such as gfx942130.HIP.fdb.txt, packed with bzip2 or not"


@dataclass(frozen=True)
class FindRecord:
    """One line of a find-db: a problem's key and its solvers."""

    key: str
    solvers: tuple[str, ...]  # with their template arguments
    line: int = 0


def read_find_records(
    data: bytes, name: str, skipped_lines: list[int] | None = None
) -> Iterator[FindRecord]:
    """Yield the records in `data`, and append the numbers of invalid lines to `skipped_lines`.

    Keys are not parsed, since few are needed and parsing one is slow.
    """
    has_records, line_number = False, 1
    try:
        stream = bz2.BZ2File(io.BytesIO(data)) if data.startswith(b"BZh") else io.BytesIO(data)
        encoding = sniff_encoding(stream.read(512))
        stream.seek(0)
        text = io.TextIOWrapper(stream, encoding, errors="replace")
        while line := text.readline(_MAX_LINE):
            key, _, records = line.strip().partition("=")
            solvers = tuple(
                _parse_solver_name(record) for record in records.split(";") if ":" in record
            )
            if solvers and _KEY_START.match(key):
                has_records = True
                yield FindRecord(key.strip(), solvers, line_number)
            elif line.strip() and skipped_lines is not None:
                skipped_lines.append(line_number)
            line_number += line.endswith("\n")
    except (OSError, EOFError) as error:
        raise KdbcheckError(
            f"the find-db {name} is damaged or cut short", "Copy or download it again"
        ) from error
    if data.startswith(b"version http"):
        raise KdbcheckError(f"the find-db {name} is a Git LFS pointer", "Run `git lfs pull`")
    if not has_records:
        raise KdbcheckError(f"{name} is not a find-db: no line is KEY=SOLVER:...", _NEXT_STEP)


def read_first_choices(path: Path) -> FindDbChoices:
    """Count the problems for which each solver is ranked first, by data type."""
    skipped_lines: list[int] = []
    records: dict[tuple[str, DataType], list[FindRecord]] = {}
    for record in read_find_records(read_bytes(path, "find-db"), str(path), skipped_lines):
        if match := KEY.fullmatch(record.key):
            # A backward key lists mixed types in reverse order.
            type_name = _TYPE.findall(match["types"].upper())[
                0 if match["direction"] in "Ff" else -1
            ]
            records.setdefault((record.solvers[0], DataType(type_name)), []).append(record)
        else:
            skipped_lines.append(record.line)
    choices = (
        FirstChoice(*pair, len(group), group[0].key) for pair, group in sorted(records.items())
    )
    name = parse_tuning_name(path.name.removesuffix(".bz2"))
    arch = name.device.arch if name else None
    return FindDbChoices(path.name, arch, tuple(choices), tuple(sorted(skipped_lines)))


def _parse_solver_name(record: str) -> str:
    """Return the solver in `solver:time,...`, or early releases' `algorithm:solver,time,...`."""
    name, _, values = record.partition(":")
    return (values.partition(",")[0] if name.startswith("miopenConvolution") else name).strip()
