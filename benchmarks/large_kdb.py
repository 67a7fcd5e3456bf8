"""Benchmark scans of a KDB so large that decompressing its rows dominates the run time."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import baselines, database
from benchmarks.measure import KDBCHECK, Measurement, TableRow, measure_command, print_progress
from kdbcheck.support.cores import count_usable_cores
from tests.helpers import SOURCE

COMPATIBLE_REVISION = "e7cc58af1"  # the MIOpen revision that matches the real KDB


def run_benchmarks(
    git_directory: str | None, row_count: int, output_directory: Path
) -> Iterator[TableRow]:
    kdb = output_directory / f"{'real' if git_directory else 'own'}-{row_count}" / "gfx942.kdb"
    kdb.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output_directory) as temporary_directory:
        yield from _measure_scans(kdb, row_count, git_directory, Path(temporary_directory))


def _measure_scans(
    kdb: Path, row_count: int, git_directory: str | None, directory: Path
) -> Iterator[TableRow]:
    core_count = count_usable_cores()
    contract, small, changed = (directory / name for name in ("c.json", "small.kdb", "changed.kdb"))
    if git_directory:
        templates = database.extract_real_rows(git_directory, directory / "real.kdb")
        source = [git_directory, "--rev", COMPATIBLE_REVISION]
    else:
        templates, source = database.make_padded_fixture_rows(), [str(SOURCE)]

    def run_scan(path: Path, cache: str, *options: str) -> Measurement:
        return measure_command(
            [*KDBCHECK, "scan", path, "--contract", contract, *options], directory / cache
        )

    print_progress("Deriving the contract and building the KDBs")
    measure_command(
        [*KDBCHECK, "contract", "--source", *source, "-o", contract], kdb.parent / "cache"
    )
    database.build_large_kdb(kdb, templates, row_count, core_count)
    database.copy_first_rows(kdb, small, row_count // 10)
    database.copy_with_rebuilt_rows(kdb, changed, templates, row_count)
    print_progress("Checking that jobs and the cache change no output")
    configurations = (("same", "--jobs", "1"), ("same",), ("none", "--no-cache"))
    outputs = {
        run_scan(small, *configuration, "--format", "json").output
        for configuration in configurations
    }
    compatible = json.loads(min(outputs))["files"][0]["summary"]["compatible"]
    if len(outputs) != 1 or compatible != row_count // 10:
        raise SystemExit("the outputs differ, or not every row is compatible")

    baseline = Measurement(
        baselines.measure_decompression(_load_into_page_cache(kdb), row_count, core_count)
    )
    origin = "the real KDB" if git_directory else "the fixtures"
    size = f"{row_count:,} rows ({kdb.stat().st_size / 1e6:,.0f} MB)"
    yield TableRow(f"{size} made from {origin}: the floor", baseline)
    cold = run_scan(_load_into_page_cache(kdb), "large")
    yield TableRow("`scan --contract`, cold", cold, baseline, "times the floor")
    warm = run_scan(_load_into_page_cache(changed), "large")
    yield TableRow("Again, 1% of rows changed", warm, baseline, "times as fast as the floor", True)
    yield TableRow(
        "A tenth of the rows, cold",
        run_scan(_load_into_page_cache(small), "small"),
        cold,
        "of the cold scan",
    )
    if script_seconds := baselines.measure_shell_script(kdb, row_count, directory / "row.co"):
        yield TableRow("A shell script", Measurement(script_seconds), cold, "times the cold scan")
    else:
        print_progress("Skipping the shell script: it needs bunzip2 and llvm-readelf")


def _load_into_page_cache(path: Path) -> Path:
    """Read `path` once, so that every run finds it in the page cache however long it was unused."""
    with path.open("rb", buffering=0) as file:
        while file.read(2**20):
            pass
    return path
