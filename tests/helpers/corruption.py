"""Corrupt databases, and snapshot the contents of a directory."""

import sqlite3
from contextlib import closing
from pathlib import Path

from tests.helpers.files import read_code_object
from tests.helpers.kdb import KdbRow

PAGE_BYTES = 4096
TABLE_LEAF, INDEX_LEAF = 0x0D, 0x0A


def make_numbered_rows(count: int, compress: bool = True) -> list[KdbRow]:
    """Build valid rows with distinct keys and bytes, for the fixture source's ScaleTensor.cl."""
    code = read_code_object("scale-v5")
    return [
        KdbRow("ScaleTensor.cl.o", f" -DN={n} -mcpu=gfx942", code + b"%d" % n, compress)
        for n in range(count)
    ]


def execute_sql(path: Path, script: str) -> Path:
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


def corrupt_page(path: Path, page_type: int, fraction: float = 0.5) -> None:
    """Overwrite the page at relative position `fraction` among the pages of `page_type`."""
    data = bytearray(path.read_bytes())
    starts = [
        offset for offset in range(PAGE_BYTES, len(data), PAGE_BYTES) if data[offset] == page_type
    ]
    start = starts[round((len(starts) - 1) * fraction)]
    data[start : start + PAGE_BYTES] = b"\xff" * PAGE_BYTES
    path.write_bytes(data)


def read_directory(directory: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}
