"""Benchmark cold scans of MIOpen's gfx942 sample, where startup and contracts dominate."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import database
from benchmarks.measure import KDBCHECK, TableRow, measure_medians

_BASELINE_SCRIPT = """
import click, elftools.elf.elffile, msgpack, rich.console, sqlalchemy
import bz2, hashlib, sqlite3, sys
for (blob,) in sqlite3.connect(sys.argv[1]).execute("SELECT kernel_blob FROM kern_db"):
    hashlib.md5(bz2.decompress(blob)).hexdigest()
"""


def run_benchmarks(git_directory: str, round_count: int, directory: Path) -> Iterator[TableRow]:
    kdb = directory / "gfx942.kdb"
    row_count = len(database.extract_real_rows(git_directory, kdb))
    commands = [
        [sys.executable, "-c", _BASELINE_SCRIPT, kdb],
        [*KDBCHECK, "scan", kdb, "--rocm", "6.2.2"],
        [*KDBCHECK, "scan", kdb],
        [sys.executable, "-c", "pass"],
        [*KDBCHECK, "--help"],
    ]
    # Two of the rows are stale, so each scan fails.
    baseline, with_host, without_host, python_startup, help_run = measure_medians(
        commands, round_count, statuses=(0, 1, 1, 0, 0)
    )
    yield TableRow(f"Real KDB, {row_count} rows: the floor", baseline)
    yield TableRow("`scan --rocm 6.2.2`, cold", with_host, baseline, "times the floor")
    yield TableRow("`scan` with no host, cold", without_host, with_host, "times that scan")
    yield TableRow("`--help`", help_run, python_startup, "times `python -c pass`")
