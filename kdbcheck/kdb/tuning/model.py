"""The file names and parsed contents of find-dbs and perf-dbs."""

import re
from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

from kdbcheck.model.kdb_name import KdbName, parse_kdb_name


class TuningKind(StrEnum):
    """A find-db ranks each problem's solvers, and a perf-db stores their tuned parameters."""

    FIND = "find-db"
    PERF = "perf-db"


# A primitive other than convolution is named before the device in a perf-db, and after the
# backend in a find-db. A user's SQLite perf-db has the version of its schema, not MIOpen's.
_NAME = re.compile(
    r"(?P<primitive>[a-z]+_)?(?P<device>gfx[\w-]+?)(?:_[0-9]+\.[0-9]+\.[0-9]+)?"
    r"(?:\.(?P<backend>HIP\w*|OpenCL))?(?:\.(?P<version>[0-9]+_[0-9]+_[0-9]+(?:_[\w-]*)?))?"
    r"(?P<variant>\.[a-z]+)??\.(?P<user>u?)(?P<find>f?)db(?P<text>\.txt)?",
    re.ASCII,
)


@dataclass(frozen=True)
class TuningName:
    """The parsed file name of a find-db or perf-db."""

    kind: TuningKind
    device: KdbName
    is_user: bool
    is_text: bool
    miopen: str | None  # the only version that opens it, as in the user cache's directory
    is_main: bool  # whether it is that of convolutions, under HIP


def parse_tuning_name(file_name: str) -> TuningName | None:
    """Parse `make_file_name`, or return None if MIOpen would not generate that name."""
    match = _NAME.fullmatch(file_name)
    device = match and parse_kdb_name(f"{match['device']}.kdb")
    if match is None or device is None or (match["find"] and not match["text"]):
        return None
    return TuningName(
        kind=TuningKind.FIND if match["find"] else TuningKind.PERF,
        device=device,
        is_user=bool(match["user"]),
        is_text=bool(match["text"]),
        miopen=match["version"] and match["version"].replace("_", ".", 3),
        is_main=not (match["primitive"] or match["variant"] or match["backend"] == "OpenCL"),
    )


@dataclass
class TuningContent:
    """The valid records of a database, counted by solver, and its corrupt records."""

    solvers: Counter[str] = field(default_factory=Counter)
    damaged: dict[int, str] = field(default_factory=dict)  # reason by line or row id
