"""Measure speed and memory in one run, and print the table of docs/performance.md."""

import argparse
import compileall
import os
import platform
import tempfile
from collections.abc import Iterator
from pathlib import Path

import kdbcheck
from benchmarks import large_kdb, real_kdb, source
from benchmarks.measure import TableRow, print_progress, read_cpu_model
from kdbcheck.support.cores import count_usable_cores

PARTS = ("real", "source", "large")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="may be repeated")
    parser.add_argument("--rounds", type=int, default=7, help="of each short command")
    parser.add_argument("--rev", default="2d1fd997", help="of MIOPEN_GIT, for the source part")
    parser.add_argument("--rows", type=int, default=100_000, help="of the large KDB")
    parser.add_argument("--folder", type=Path, default=Path("build/bench"), help="keeps that KDB")
    options = parser.parse_args()
    if options.rounds < 1 or options.rows < 10:
        parser.error("it takes at least one round and ten rows")
    # An installed package is compiled; a checkout may not be.
    compileall.compile_dir(Path(kdbcheck.__file__).parent, quiet=1)
    print(
        f"{count_usable_cores()} cores of {read_cpu_model()}; Python {platform.python_version()}.\n"
    )
    print("| Measure | Time | Ratio | Peak memory |\n| --- | --- | --- | --- |")
    for part in options.part or PARTS:
        for figure in measure_part(part, options):
            print(figure, flush=True)


def measure_part(part: str, options: argparse.Namespace) -> Iterator[TableRow]:
    git_directory = os.environ.get("MIOPEN_GIT")
    if part == "large":
        yield from large_kdb.run_benchmarks(git_directory, options.rows, options.folder)
    elif not git_directory:
        print_progress(
            f"Skipping the part `{part}`: it needs MIOPEN_GIT, a git directory of ROCm/MIOpen"
        )
    else:
        with tempfile.TemporaryDirectory() as directory:
            if part == "real":
                yield from real_kdb.run_benchmarks(git_directory, options.rounds, Path(directory))
            else:
                yield from source.run_benchmarks(
                    git_directory, options.rev, options.rounds, Path(directory)
                )


if __name__ == "__main__":
    main()
