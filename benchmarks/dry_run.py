"""Time `dry-run --problems` against one MIOpenDriver each: `python -m benchmarks.dry_run`."""

import os
import shlex
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.measure import measure_command
from kdbcheck.tools.dry_run.problems import read_problems


@click.command()
@click.argument("problems", type=click.Path(exists=True, path_type=Path))
@click.argument("driver")
@click.option("--kdb", type=Path, help="A KDB with all their rows. Default: compile one first.")
@click.option("--arch", default="gfx942")
def main(problems: Path, driver: str, kdb: Path | None, arch: str) -> None:
    """Run the driver commands in PROBLEMS both ways, on a KDB that lacks nothing."""
    commands = [
        shlex.join([driver, *problem.text.split()[1:], "-V", "0", "-i", "1"])
        for problem in read_problems(problems).problems
    ]
    with tempfile.TemporaryDirectory() as directory:
        cache, script = Path(directory, "cache"), Path(directory, "drivers.sh")
        script.write_text("\n".join(commands))
        dry_run = [sys.executable, "-m", "kdbcheck", "dry-run", "--arch", arch, "--format", "json"]
        if kdb is None:
            kdb = Path(directory, "all.kdb")
            measure_command([*dry_run, "--problems", problems, "--save", kdb], cache)
        # Either fails on a missing row. The first builds the device and reads the kernels' sources.
        cold, direct = (
            measure_elapsed_and_cpu([*dry_run, "--kdb", kdb, "--problems", problems], cache)
            for _ in "12"
        )
        drivers = measure_elapsed_and_cpu([*dry_run, "--kdb", kdb, "--", "sh", "-e", script], cache)
    click.echo(f"{len(commands)} problems\n\n| Measure | Elapsed | CPU |\n| --- | --- | --- |")
    for name, (elapsed, cpu) in (
        ("A `MIOpenDriver -V 0 -i 1` for each", drivers),
        ("`--problems`, the first time", cold),
        ("`--problems`", direct),
    ):
        click.echo(f"| {name} | {elapsed:.1f} s | {cpu:.1f} s |")
    elapsed, cpu = (slow / fast for slow, fast in zip(drivers, direct, strict=True))
    click.echo(f"| Ratio | {elapsed:.1f} | {cpu:.1f} |")


def measure_elapsed_and_cpu(command: list[object], cache: Path) -> tuple[float, float]:
    """Return the elapsed and CPU seconds of `command`, including its child processes."""
    start_cpu_seconds = sum(os.times()[2:4])
    return measure_command(command, cache).seconds, sum(os.times()[2:4]) - start_cpu_seconds


if __name__ == "__main__":
    main()
