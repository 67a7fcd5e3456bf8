"""The two baselines with which a scan is compared. Neither uses kdbcheck."""

import bz2
import functools
import hashlib
import multiprocessing
import random
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

_ROWS_PER_TASK = 250
_SAMPLE_ROWS = 200


def measure_decompression(path: Path, row_count: int, core_count: int) -> float:
    """Time only the bzip2 and MD5 of every blob, with each process reading its own rows."""
    start_time = time.perf_counter()
    with multiprocessing.Pool(core_count) as pool:
        tasks = range(1, row_count + 1, _ROWS_PER_TASK)
        valid_count = sum(pool.imap_unordered(functools.partial(_count_valid_rows, path), tasks))
    if valid_count != row_count:
        raise SystemExit(
            f"only {valid_count} of the {row_count} rows of {path} are sound; delete it"
        )
    return time.perf_counter() - start_time


def _count_valid_rows(path: Path, first_id: int) -> int:
    query = "SELECT kernel_blob, kernel_hash FROM kern_db WHERE id BETWEEN ? AND ?"
    with closing(sqlite3.connect(path)) as database:
        rows = database.execute(query, (first_id, first_id + _ROWS_PER_TASK - 1))
        return sum(hashlib.md5(bz2.decompress(blob)).hexdigest() == md5 for blob, md5 in rows)


def measure_shell_script(path: Path, row_count: int, temporary_file: Path) -> float | None:
    """Time a query, `bunzip2` and `llvm-readelf --notes` per sampled row, scaled to `row_count`."""
    names = ["llvm-readelf", *(f"llvm-readelf-{version}" for version in range(30, 13, -1))]
    readelf = next(filter(None, map(shutil.which, names)), None)
    if readelf is None or shutil.which("bunzip2") is None:
        return None
    sample = random.Random(0).sample(range(1, row_count + 1), min(row_count, _SAMPLE_ROWS))
    start_time = time.perf_counter()
    with closing(sqlite3.connect(path)) as database:
        for row_id in sample:
            query = "SELECT kernel_blob FROM kern_db WHERE id = ?"
            (blob,) = database.execute(query, (row_id,)).fetchone()
            temporary_file.write_bytes(subprocess.check_output(["bunzip2"], input=blob))
            subprocess.check_output([readelf, "--notes", temporary_file])
    return (time.perf_counter() - start_time) * row_count / len(sample)
