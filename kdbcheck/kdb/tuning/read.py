"""Read a find-db or perf-db as strictly as MIOpen does: as bytes, with no encoding guessed."""

import re
from collections.abc import Iterable
from pathlib import Path

from sqlalchemy.exc import DBAPIError

from kdbcheck.kdb.store.archive import DecompressionOptions
from kdbcheck.kdb.store.connect import open_snapshot
from kdbcheck.kdb.tuning.model import TuningContent, TuningKind
from kdbcheck.support.errors import KdbcheckError

_NOT_TEXT = re.compile(rb"[^\t\r -~]")
_SOLVER = re.compile(r"[A-Za-z_][\w<>,:. -]*")
_LEGACY_ID = re.compile(r"miopenConvolution\w+Algo\w+")
_TIME_AND_WORKSPACE = r"\s*(?:[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?|-?inf|-?nan)\s*,\s*-?[0-9]+\s*"
_FIND_VALUES = re.compile(rf"{_TIME_AND_WORKSPACE},([^,]+)(?:,.*)?")
_ALGORITHMS = [
    f"miopenConvolution{direction}Algo{name}"
    for direction in ("Fwd", "BwdData", "BwdWeights")
    for name in ("GEMM", "Direct", "FFT", "Winograd", "ImplicitGEMM")
]
_TRUNCATED_ALGORITHMS = {name[:size] for name in _ALGORITHMS for size in range(1, len(name))}
# A convolution's key at a position that only a truncated preceding line can explain.
_JOINED_LINE = re.compile(r"(?:-[FBW](?:_[\w-]+)?|x[FBW](?:[x_]\w+)?)=")


class _CorruptLineError(Exception):
    """MIOpen cannot use a line. The message is the reason."""


def read_text_database(
    lines: Iterable[bytes], kind: TuningKind, windows: bool = False
) -> TuningContent:
    content = TuningContent()
    for line_number, line in enumerate(lines, 1):
        line = line.removesuffix(b"\n").removesuffix(b"\r" if windows else b"")
        try:
            content.solvers.update(_parse_line_solvers(line, kind) if line else ())
        except _CorruptLineError as error:
            content.damaged[line_number] = str(error)
    return content


def _parse_line_solvers(line: bytes, kind: TuningKind) -> list[str]:
    if _NOT_TEXT.search(line):
        raise _CorruptLineError("bytes that are not ASCII text")
    key, equals, records = line.decode().partition("=")
    if not (key and equals):
        raise _CorruptLineError("no key")
    if not records:
        raise _CorruptLineError("nothing after the key")
    if key != key.strip():
        raise _CorruptLineError("spaces around the key")
    if "=" in records and _JOINED_LINE.search(records):
        raise _CorruptLineError("two lines run together")
    return [_parse_record_solver(record, kind) for record in records.removesuffix(";").split(";")]


def _parse_record_solver(record: str, kind: TuningKind) -> str:
    solver, colon, values = record.partition(":")
    if colon and _LEGACY_ID.fullmatch(solver):
        # The first format is `algorithm:solver,time,workspace,...`.
        (solver, _, values), algorithm = values.partition(","), solver
        values = ",".join([*values.split(",")[:2], algorithm])
    if not (colon and _SOLVER.fullmatch(solver)):
        raise _CorruptLineError("a record with no solver")
    if kind is TuningKind.FIND:
        match = _FIND_VALUES.fullmatch(values)
        if match is None or match[1] in _TRUNCATED_ALGORITHMS:
            raise _CorruptLineError("a record that is not time,workspace,algorithm")
        if match[1] != match[1].strip():
            raise _CorruptLineError("a carriage return or space after the algorithm")
    return solver


def read_sqlite_database(path: Path) -> TuningContent:
    """Read a perf-db. Raise KdbcheckError if SQLite cannot read it or finds corrupt pages."""
    content = TuningContent()
    with open_snapshot(path, DecompressionOptions()) as connection:
        query = connection.exec_driver_sql
        try:
            if (problem := query("PRAGMA quick_check(1)").scalar()) != "ok":
                raise _make_corruption_error(path, " ".join(str(problem).split()))
            # MIOpen makes a user's file first, and its tables afterwards.
            if not query("SELECT count(*) FROM sqlite_master").scalar():
                return content
            for row, solver, has_problem in query(
                "SELECT id, solver, config IN (SELECT id FROM config) FROM perf_db ORDER BY id"
            ):
                if not (isinstance(solver, str) and _SOLVER.fullmatch(solver)):
                    content.damaged[row] = "no solver"
                elif not has_problem:
                    content.damaged[row] = "a problem that is not in the config table"
                else:
                    content.solvers[solver] += 1
        except (DBAPIError, UnicodeDecodeError) as error:
            reason = error.orig if isinstance(error, DBAPIError) else "malformed text"
            raise _make_corruption_error(path, str(reason)) from error
    return content


def _make_corruption_error(path: Path, reason: str) -> KdbcheckError:
    return KdbcheckError(f"{path} is a damaged database: {reason}", "Copy or download it again")
