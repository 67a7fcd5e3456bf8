"""Time `scan --recompile` against the bare compiler commands, cold and then cached."""

import argparse
import compileall
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import kdbcheck
from benchmarks.measure import measure_command, read_cpu_model
from kdbcheck.check.host.request import HostRequest
from kdbcheck.check.host.resolve import resolve_host
from kdbcheck.check.recompile.recipes import RecipeFactory
from kdbcheck.check.recompile.sources import open_host_sources
from kdbcheck.check.rules.contexts import ScanContext
from kdbcheck.kdb.decode.reading import read_kdb
from kdbcheck.model.kdb_name import parse_kdb_name
from kdbcheck.rocm.compiler.builder import open_builder
from kdbcheck.rocm.compiler.command import build_compile_arguments
from kdbcheck.rocm.compiler.model import BuildSettings
from kdbcheck.rocm.compiler.staging import SourceStage
from kdbcheck.support.cache import Cache
from kdbcheck.support.cores import count_usable_cores
from tests.helpers import AFTER_KDB, SOURCE, read_rows, write_kdb


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recompile", description=__doc__)
    parser.add_argument("--copies", type=int, default=100, help="of each of the fixture's rows")
    parser.add_argument("--kdb", type=Path, help="in their place, a cache that --library wrote")
    parser.add_argument("--library", type=Path)
    options = parser.parse_args()
    if bool(options.kdb) != bool(options.library):
        parser.error("give both --kdb and --library, or neither")
    compileall.compile_dir(Path(kdbcheck.__file__).parent, quiet=1)
    request = HostRequest(library=options.library) if options.kdb else HostRequest(source=SOURCE)
    with tempfile.TemporaryDirectory() as directory:
        kdb = options.kdb or write_distinct_copies(Path(directory, "gfx942.kdb"), options.copies)
        bare = measure_bare_compiler(kdb, request, Path(directory))
        scan = ["scan", kdb, *request.arguments, "--recompile", "--format", "json"]
        command = [sys.executable, "-m", "kdbcheck", *scan]
        cold, warm = (measure_command(command, Path(directory, "cache")) for _ in range(2))
    (file,) = json.loads(cold.output)["files"]
    row_count, counts = file["summary"]["rows"], file["recompile"]
    if cold.output != warm.output or counts["identical"] != row_count:
        raise SystemExit(
            f"the two scans differ, or not all of {row_count} rows are identical: {counts}"
        )
    print(
        f"{row_count} rows; {counts['compiler']}; {count_usable_cores()} cores of "
        f"{read_cpu_model()}.\n"
    )
    print("| Measure | Result | Ratio |\n| --- | --- | --- |")
    print(f"| Bare commands | {bare:.1f} s | |")
    print(f"| Cold | {cold.seconds:.1f} s | {cold.seconds / bare:.2f} times that |")
    warm_ratio = warm.seconds / cold.seconds
    print(f"| Again | {warm.seconds:.1f} s | {warm_ratio:.2f} of cold |")


def write_distinct_copies(path: Path, copy_count: int) -> Path:
    """Write copies of the fixture rows, each with a unique macro, so that none share a compile."""
    rows = []
    for row in read_rows(AFTER_KDB):
        define = "-Wa,-defsym," if row.name.endswith(".s.o") else "-D"
        rows += [replace(row, options=f"{define}COPY={n} {row.options}") for n in range(copy_count)]
    return write_kdb(path, rows)


def measure_bare_compiler(kdb: Path, request: HostRequest, directory: Path) -> float:
    """Time one compiler command for each row, on all cores, with the sources already on disk."""
    host = resolve_host(request, Cache())
    rows = list(read_kdb(kdb))
    sources = open_host_sources(host)
    with open_builder(sources, BuildSettings()) as builder:
        toolchain = builder.toolchain
        recipe_factory = RecipeFactory(
            rows, ScanContext(str(kdb), parse_kdb_name(kdb.name), host), builder.llvm
        )
    recipes = list(map(recipe_factory.derive_recipe, rows))
    staged = SourceStage(sources, directory).stage_files({recipe.kernel_file for recipe in recipes})

    def compile_recipe(index: int) -> None:
        source = staged[recipes[index].kernel_file]
        arguments = build_compile_arguments(recipes[index], source, toolchain, sources.uses_comgr)
        command = [*toolchain.command, *arguments, "-o", directory / f"{index}.co"]
        subprocess.run(command, cwd=source.folder, check=True)

    start_time = time.perf_counter()
    with ThreadPoolExecutor(count_usable_cores()) as pool:
        list(pool.map(compile_recipe, range(len(recipes))))
    return time.perf_counter() - start_time


if __name__ == "__main__":
    main()
