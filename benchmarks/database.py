"""Build a large KDB in which no two rows are the same."""

import bz2
import functools
import itertools
import multiprocessing
import random
import re
import shutil
import sqlite3
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from tests.helpers import AFTER_KDB, KdbRow, read_rows
from tests.helpers.kdb import INSERT, SCHEMA

REAL_KDB = "121b317bab26921a205fab9119930823758676a8:src/kernels/gfx942.kdb.bz2"
_MEAN_REAL_BYTES = 18_900  # the mean decompressed size of a row in REAL_KDB
_REGISTER_COUNT = re.compile(rb"(?<=\.sgpr_count)[\x00-\x7f]")


def extract_real_rows(git_directory: str, output: Path) -> list[KdbRow]:
    compressed = subprocess.check_output(["git", "-C", git_directory, "show", REAL_KDB])
    output.write_bytes(bz2.decompress(compressed))
    return read_rows(output)


def make_padded_fixture_rows() -> list[KdbRow]:
    """Return the fixture rows, padded to a realistic size with bytes that compress like code."""
    rng = random.Random(0)
    instructions = [rng.randbytes(4) for _ in range(64)]
    rows = []
    for row in read_rows(AFTER_KDB):
        word_count = max(0, _MEAN_REAL_BYTES - len(row.code)) // 4
        rows.append(replace(row, code=row.code + b"".join(rng.choices(instructions, k=word_count))))
    return rows


def make_row_variant(
    templates: Sequence[KdbRow], build_number: int, row_index: int
) -> dict[str, object]:
    """Return a row with a unique key and bytes.

    Its metadata varies too, since equal metadata would be decoded only once.
    """
    copy_index, index = divmod(row_index, len(templates))
    template = templates[index]
    code = _REGISTER_COUNT.sub(lambda _: bytes([16 + copy_index % 80]), template.code)
    define = "-Wa,-defsym," if template.name.endswith(".s.o") else "-D"
    options = template.options.replace(" -mcpu=", f" {define}VARIANT={copy_index} -mcpu=")
    row = KdbRow(template.name, options, code + f"{build_number} {row_index}".encode())
    return {**row.to_columns(), "id": row_index + 1}


def build_large_kdb(
    path: Path, templates: Sequence[KdbRow], row_count: int, core_count: int
) -> None:
    """Build the KDB at `path`, unless it exists.

    The file is kept, since compression takes several times as long as the benchmark.
    """
    if path.exists():
        return
    partial = path.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    with multiprocessing.Pool(core_count) as pool:
        rows = pool.imap(
            functools.partial(make_row_variant, templates, 0), range(row_count), chunksize=1000
        )
        _write_rows(partial, rows)
    partial.replace(path)


def copy_first_rows(source: Path, path: Path, row_count: int) -> None:
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(source)) as database:
        database.row_factory = sqlite3.Row
        _write_rows(
            path, map(dict, itertools.islice(database.execute("SELECT * FROM kern_db"), row_count))
        )


def copy_with_rebuilt_rows(
    source: Path, path: Path, templates: Sequence[KdbRow], row_count: int
) -> None:
    """Copy `source` to `path`, with new bytes in every hundredth row."""
    shutil.copyfile(source, path)
    update = """
        UPDATE kern_db SET kernel_blob = :kernel_blob, kernel_hash = :kernel_hash,
            uncompressed_size = :uncompressed_size WHERE id = :id
    """
    with closing(sqlite3.connect(path)) as database, database:
        database.executemany(
            update, (make_row_variant(templates, 1, index) for index in range(0, row_count, 100))
        )


def _write_rows(path: Path, rows: Iterable[dict[str, object]]) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(SCHEMA)
        database.executemany(INSERT, rows)
