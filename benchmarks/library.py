"""Time a cold scan against a library, and the same scan against a bundled release."""

import argparse
import compileall
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import kdbcheck
from benchmarks.measure import read_cpu_model
from kdbcheck.model.contract.bundled import list_releases
from tests.helpers.library import erase_symbols

_ROUNDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.library", description=__doc__)
    parser.add_argument("kdb", type=Path, help="a cache that the library wrote")
    parser.add_argument("library", type=Path, help="libMIOpen.so, with its symbols")
    options = parser.parse_args()
    if not (options.kdb.is_file() and options.library.is_file()):
        parser.error("give a user cache and the libMIOpen.so that wrote it, as KDB and LIBRARY")
    compileall.compile_dir(Path(kdbcheck.__file__).parent, quiet=1)
    stripped_library = Path("build/bench/libMIOpen.so")
    stripped_library.parent.mkdir(parents=True, exist_ok=True)
    hosts = {
        f"`--rocm {list_releases()[-1].rocm}`": ("--rocm", list_releases()[-1].rocm),
        "`--library`": ("--library", options.library),
        "`--library`, symbols blanked": (
            "--library",
            erase_symbols(options.library, stripped_library),
        ),
    }
    times: dict[str, list[float]] = {label: [] for label in hosts}
    for _ in range(_ROUNDS):  # Interleave the hosts, so that transient load slows them equally.
        for label, host in hosts.items():
            start_time = time.perf_counter()
            rows = run_scan(options.kdb, *host)
            times[label].append(time.perf_counter() - start_time)
            if host[0] == "--library" and any(row["verdict"] != "compatible" for row in rows):
                raise SystemExit(f"not every row is compatible with {label}")
    file_count = len({row["kernel_file"] for row in rows})
    print(
        f"{len(rows)} rows of {file_count} kernel files; {read_cpu_model()}; medians of "
        f"{_ROUNDS}.\n"
    )
    print("| Host | Cold scan | Ratio |\n| --- | --- | --- |")
    (label, baseline), *others = (
        (label, statistics.median(samples)) for label, samples in times.items()
    )
    print(f"| {label} | {baseline:.2f} s | |")
    for label, seconds in others:
        print(f"| {label} | {seconds:.2f} s | {seconds / baseline:.2f} times that |")


def run_scan(kdb: Path, *host: object) -> list[dict[str, str]]:
    command = [
        sys.executable,
        "-m",
        "kdbcheck",
        "scan",
        kdb,
        *host,
        "--no-cache",
        "--format",
        "json",
    ]
    result = subprocess.run([*map(str, command)], capture_output=True, text=True)
    if result.returncode == 2:
        raise SystemExit(result.stderr)
    return json.loads(result.stdout)["files"][0]["rows"]


if __name__ == "__main__":
    main()
