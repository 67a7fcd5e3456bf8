"""Compare kdbcheck with clang on generated programs: `python -m fuzz.differential`."""

import itertools
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click

from fuzz.differential import kernels, launches
from fuzz.differential.compiler import ComparisonResult

CHECKS = {
    "launches": launches.check_launches,
    "hip": kernels.check_hip,
    "opencl": kernels.check_opencl,
    "assembly": kernels.check_assembly,
}
BATCH_SIZE = 250


def generate_results(
    target: str, first_seed: int, batch_size: int = BATCH_SIZE
) -> Iterator[ComparisonResult]:
    """Yield an endless sequence of results, one for each generated program that compiles."""
    for start in itertools.count(first_seed, batch_size):
        with tempfile.TemporaryDirectory() as directory:
            yield from CHECKS[target](range(start, start + batch_size), Path(directory))


@click.command(help=__doc__)
@click.argument("targets", nargs=-1, type=click.Choice(list(CHECKS)))
@click.option("--programs", default=5000, show_default=True, help="For each target.")
@click.option("--seed", default=0, show_default=True, help="The first program's.")
@click.option("--keep", type=Path, default="build/fuzz", help="Where disagreements are saved.")
def main(targets: tuple[str, ...], programs: int, seed: int, keep: Path) -> None:
    disagreement_counts = [
        _run_target(target, programs, seed, keep / target) for target in targets or CHECKS
    ]
    sys.exit(any(disagreement_counts))


def _run_target(target: str, program_count: int, seed: int, output_directory: Path) -> int:
    resolved_count = wrong_count = 0
    for result in itertools.islice(
        generate_results(target, seed, min(BATCH_SIZE, program_count)), program_count
    ):
        resolved_count += result.resolved
        if result.disagreement:
            wrong_count += 1
            output_directory.mkdir(parents=True, exist_ok=True)
            path = output_directory / f"{result.program.name}.txt"
            path.write_text(f"{result.program.text}\n{result.disagreement}\n", "utf-8")
            click.echo(f"{path}: {result.disagreement.splitlines()[0]}")
    click.echo(
        f"{target}: {program_count} programs, {resolved_count} resolved, {wrong_count} wrong"
    )
    return wrong_count


if __name__ == "__main__":
    main()
