"""Write and read kernel databases as MIOpen does, with none of kdbcheck's own code."""

import bz2
import hashlib
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

SCHEMA = """
CREATE TABLE `kern_db` (
    `id` INTEGER PRIMARY KEY ASC,
    `kernel_name` TEXT NOT NULL,
    `kernel_args` TEXT NOT NULL,
    `kernel_blob` BLOB NOT NULL,
    `kernel_hash` TEXT NOT NULL,
    `uncompressed_size` INT NOT NULL
);
CREATE UNIQUE INDEX `idx_kern_db` ON kern_db(kernel_name, kernel_args);
"""
INSERT = (
    "INSERT INTO kern_db VALUES "
    "(:id, :kernel_name, :kernel_args, :kernel_blob, :kernel_hash, :uncompressed_size)"
)


@dataclass(frozen=True)
class KdbRow:
    name: str  # with its `.o`
    options: str
    code: bytes  # uncompressed
    compress: bool = True
    overrides: Mapping[str, object] = field(default_factory=dict)  # by column, to corrupt the row

    def to_columns(self) -> dict[str, object]:
        return {
            "id": None,
            "kernel_name": self.name,
            "kernel_args": self.options,
            "kernel_blob": bz2.compress(self.code) if self.compress else self.code,
            "kernel_hash": hashlib.md5(self.code, usedforsecurity=False).hexdigest(),
            "uncompressed_size": len(self.code) if self.compress else 0,
            **self.overrides,
        }


def write_kdb(path: Path, rows: Iterable[KdbRow], wal: bool = False) -> Path:
    """Write `rows`, numbered from 1. If `path` ends in `.bz2`, compress the entire file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA synchronous = OFF")
        if wal:
            database.execute("PRAGMA journal_mode = WAL")
        database.executescript(SCHEMA)
        database.executemany(INSERT, (row.to_columns() for row in rows))
        database.commit()
    if path.suffix == ".bz2":
        path.write_bytes(bz2.compress(path.read_bytes()))
    return path


def read_rows(path: Path) -> list[KdbRow]:
    """Read the rows of a valid, uncompressed database, ordered by id."""
    query = (
        "SELECT kernel_name, kernel_args, kernel_blob, uncompressed_size FROM kern_db ORDER BY id"
    )
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database:
        return [
            KdbRow(name, options, bz2.decompress(blob) if size else blob, compress=bool(size))
            for name, options, blob, size in database.execute(query)
        ]
