"""Read the records that device.c writes."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

TRUNCATED_EVENT = "cut"  # represents the rest of a trace that ends inside a record
LAUNCH_EVENTS = ("launch", "launch-values")
_HEADER = re.compile(rb"(\d+) (\d+) ([a-z-]+) (\d{1,10})((?: \d+)*)\n")
# The count of numbers in each event's header. A partial write can leave a different count.
_NUMBER_COUNT_BY_EVENT = {
    **dict.fromkeys(("free", "module", "problem", "runtime"), 1),
    **dict.fromkeys(("allocate", "child", "fork", "function"), 2),
    **dict.fromkeys(LAUNCH_EVENTS, 7),
}


class TraceRecord(NamedTuple):
    """One request from a program to the simulated device."""

    process: int
    thread: int
    event: str
    numbers: tuple[int, ...] = ()
    data: bytes = b""

    @property
    def text(self) -> str:
        return self.data.decode(errors="backslashreplace")


def read_trace(path: Path) -> Iterator[TraceRecord]:
    with path.open("rb") as file:
        while line := file.readline(512):
            if (record := _read_record(line, file)) is None:
                yield TraceRecord(0, 0, TRUNCATED_EVENT)
                return
            yield record


def _read_record(line: bytes, file: BinaryIO) -> TraceRecord | None:
    if (header := _HEADER.fullmatch(line)) is None:
        return None
    event, size, numbers = header[3].decode(), int(header[4]), tuple(map(int, header[5].split()))
    if len(numbers) != _NUMBER_COUNT_BY_EVENT.get(event, 0):
        return None
    data = file.read(size)
    if len(data) < size:
        return None
    return TraceRecord(int(header[1]), int(header[2]), event, numbers, data)


def mark_problem(path: Path, problem_index: int) -> None:
    """Append a record that assigns the following records to the problem `problem_index`."""
    with path.open("ab") as file:
        file.write(b"0 0 problem 0 %d\n" % problem_index)
