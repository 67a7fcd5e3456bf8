"""Check the launches of the real MIOpen against a contract: `python -m benchmarks.launches`.

The contract records what the host reader expects, and a dry run shows what a compiled host does.
"""

import json
import math
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import click

from kdbcheck.kdb.store.keys import parse_options
from kdbcheck.model.contract.json.document import load_contract
from kdbcheck.model.contract.launch import Launch, Packing
from kdbcheck.model.contract.lookup import LaunchIndex
from kdbcheck.model.contract.options import can_produce_defines
from kdbcheck.model.signature import ArgKind, align_up
from kdbcheck.support.cache import get_user_cache
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.dry_run.model import DryRunRequest, DryRunResult
from kdbcheck.tools.dry_run.recording import RecordedLaunch
from kdbcheck.tools.dry_run.run import execute_dry_run

AGREES = "agrees"


class ObservedLaunch(NamedTuple):
    """The observable layout of a launch. Each 8-byte word is `0`, `p` (allocated) or `v`."""

    kernel_file: str
    options: str
    kernel: str
    work_group: int
    size: int | None  # None if the values were passed by address
    words: str


def observe_launches(request: DryRunRequest) -> tuple[DryRunResult, Counter[ObservedLaunch]]:
    launch_counts: Counter[ObservedLaunch] = Counter()

    def record_launch(launch: RecordedLaunch) -> None:
        if (key := launch.module.key) is None:
            return
        buffer = launch.buffer if launch.values is None else b""
        values = (
            int.from_bytes(buffer[offset : offset + 8], "little")
            for offset in range(0, len(buffer), 8)
        )
        kinds = "".join(
            "0" if not value else "p" if launch.memory.is_allocated(value) else "v"
            for value in values
        )
        size = len(buffer) if launch.values is None else None
        workgroup_size = math.prod(launch.work_group)
        launch_counts[
            ObservedLaunch(key.kernel_file, key.options, launch.kernel, workgroup_size, size, kinds)
        ] += 1

    return execute_dry_run(request, get_user_cache(), record_launch), launch_counts


def classify_launch(observed: ObservedLaunch, index: LaunchIndex) -> str:
    """Return `AGREES`, or the first property of `observed` that no contract launch explains."""
    file = index.find_file_launches(observed.kernel_file)
    defines = parse_options(observed.options).defines
    launches = list(file.find_launches(observed.kernel))
    if not launches:
        return "unresolved in the contract" if file.unresolved else "not in the contract"
    for difference, predicate in (
        ("another buffer size", lambda launch: observed.size == _compute_buffer_size(launch)),
        ("pointers elsewhere", lambda launch: _has_matching_pointers(observed, launch)),
        ("other options", lambda launch: can_produce_defines(launch.options, defines)),
        (
            "another work-group",
            lambda launch: (
                observed.work_group in (launch.work_group_sizes or [observed.work_group])
            ),
        ),
    ):
        if not (launches := [*filter(predicate, launches)]):
            return difference
    return AGREES


def _compute_buffer_size(launch: Launch) -> int | None:
    if launch.packing is Packing.COOPERATIVE:
        return None
    end = launch.signature.bytes
    return end if launch.packing is Packing.VECTOR else align_up(end, 8) + 48


def _has_matching_pointers(observed: ObservedLaunch, launch: Launch) -> bool:
    """Return whether each pointer is null or allocated, and no 8-byte number is an allocation."""
    return observed.size is None or all(
        observed.words[arg.offset // 8] != ("v" if arg.kind is ArgKind.POINTER else "p")
        for arg in launch.signature.args
        if arg.size == 8 and not arg.fields
    )


def summarize_launches(launch_counts: Counter[ObservedLaunch], index: LaunchIndex) -> Iterable[str]:
    verdicts = {launch: classify_launch(launch, index) for launch in launch_counts}
    differing = {(v, e.kernel_file, e.kernel, e.size, e.work_group) for e, v in verdicts.items()}
    for result, file, kernel, size, workgroup_size in sorted(differing, key=str):
        if result != AGREES:
            yield f"{result}: {file} {kernel} ({size} bytes, work-group of {workgroup_size})"
    agreeing_count = sum(
        count for launch, count in launch_counts.items() if verdicts[launch] == AGREES
    )
    kernels = {(launch.kernel_file, launch.kernel) for launch in launch_counts}
    files = {file for file, _ in kernels}
    yield (
        f"{agreeing_count:,} of {launch_counts.total():,} launches agree; they are of "
        f"{len(kernels)} kernels in "
        f"{len(files)} files"
    )


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--contract", type=Path, help="Compare with this contract.")
@click.option("--keep", type=Path, help="A file that gathers the launches of several runs.")
@click.option("--problems", type=Path)
@click.option("--kdb", type=Path)
@click.option("--save", type=Path)
@click.option("--timeout", type=float)
@click.argument("command", nargs=-1, type=click.UNPROCESSED)
def main(contract: Path | None, keep: Path | None, **request) -> None:
    """Run COMMAND or the problems as `dry-run` does, then print each difference."""
    launch_counts: Counter[ObservedLaunch] = Counter()
    if request["command"] or request["problems"]:
        result, launch_counts = observe_launches(DryRunRequest("gfx942", force=True, **request))
        for finding in result.findings:
            if finding.rule != "missing-row":
                click.echo(f"{finding.rule}: {finding.message}")
    if keep:
        with keep.open("a+") as file:
            file.writelines(json.dumps(item) + "\n" for item in launch_counts.items())
            file.seek(0)
            launch_counts = Counter()
            for fields, count in map(json.loads, file):
                launch_counts[ObservedLaunch(*fields)] += count
    if contract:
        click.echo(
            "\n".join(summarize_launches(launch_counts, LaunchIndex(load_contract(contract))))
        )


if __name__ == "__main__":
    try:
        main()
    except KdbcheckError as error:
        raise SystemExit(str(error)) from None
