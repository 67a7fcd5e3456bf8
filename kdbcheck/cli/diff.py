"""`kdbcheck diff`."""

from pathlib import Path
from typing import Any

import click

from kdbcheck.cli import options
from kdbcheck.cli.exits import print_messages


@click.command(
    "diff",
    short_help="Tell whether a change breaks cached kernels.",
    epilog="""\b
Examples:
  kdbcheck diff origin/develop...HEAD                (a branch, from its merge base)
  kdbcheck diff --staged --kdb src/kernels           (the next commit, and the rows that ship)
  kdbcheck diff HEAD .                               (uncommitted work)
  kdbcheck diff HEAD^ HEAD --source MIOpen
  kdbcheck diff old/gfx942.kdb new/gfx942.kdb
  kdbcheck diff old.json new.json -o changes.html
  kdbcheck diff 6.1.0 6.2.0                          (bundled releases)
  kdbcheck diff /opt/rocm-6.4.3 /opt/rocm-7.1.0      (installed libraries)""",
)
@click.argument("old", required=False)
@click.argument("new", required=False)
@click.option(
    "--source",
    type=options.PATH,
    metavar="DIR",
    help="The git checkout or directory of the revisions. Default: the one you are in.",
)
@click.option("--staged", is_flag=True, help="Compare HEAD, or OLD, with what is staged.")
@click.option(
    "--kdb",
    type=options.PATH,
    metavar="PATH",
    multiple=True,
    help="A KDB that ships, or a folder of them: judge the change by these rows.",
)
@options.accept
@options.report_format
@options.output()
@options.strict
@options.allow_undecided
@options.verbose
@options.no_cache
def command(
    old: str | None,
    new: str | None,
    output_format: str | None,
    output: Path | None,
    verbose: bool,
    strict: bool,
    allow_undecided: bool,
    **keywords: Any,
) -> None:
    """Compare two revisions, checkouts, contracts, bundled ROCm releases or KDBs.

    A change is breaking when a row that was built before it would load and then misbehave, or when
    the host and a kernel newly disagree. In place of OLD and NEW, A...B compares B with its merge
    base.

    Exit status: 0 nothing breaks, 1 a breaking change, 2 bad input, 3 a change is undecided.
    """
    from kdbcheck import api
    from kdbcheck.model.results.status import Policy
    from kdbcheck.report.destination import choose_destination

    inputs = [*(Path(side) for side in (old, new) if side), *keywords["kdb"]]
    inputs += [keywords["source"], keywords["accept"]]
    destination = choose_destination(output_format, output, inputs, verbose=verbose)
    result = api.diff_versions(old, new, **keywords)
    if destination.format != "text" or destination.path is not None:
        print_messages("note", result.notes)
    api.write_result(result, destination, Policy(strict, allow_undecided))
    click.get_current_context().exit(
        api.exit_status(result, strict=strict, allow_undecided=allow_undecided)
    )
