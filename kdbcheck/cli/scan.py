"""`kdbcheck scan`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kdbcheck.cli import options
from kdbcheck.cli.exits import print_messages
from kdbcheck.support.errors import KdbcheckError

if TYPE_CHECKING:
    from kdbcheck.check.host.request import HostRequest


def _parse_architecture_option(
    _context: click.Context, _parameter: click.Parameter, lists: tuple[str, ...]
) -> tuple[str, ...] | None:
    from kdbcheck.api import parse_architectures

    try:
        return parse_architectures(lists) if lists else None
    except KdbcheckError as error:
        raise click.BadParameter(f"{error.cause}; {error.next_step.lower()}") from None


@click.command(
    "scan",
    short_help="Check kernel databases against the host that will load them.",
    epilog="""\b
Examples:
  kdbcheck scan gfx942.kdb --source MIOpen
  kdbcheck scan db/ --source MIOpen --rev rocm-6.2.0 --expect-arch gfx90a,gfx942
  kdbcheck scan gfx942.kdb --library /opt/rocm
  kdbcheck scan gfx942.kdb --source MIOpen --recompile
  kdbcheck scan ~/.cache/miopen -o report.html""",
)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=options.PATH)
@options.add_host_options
@options.report_format
@options.output()
@options.accept
@click.option("--built-from", metavar="REV", help="The revision of --source that built the KDB.")
@click.option(
    "--expect-arch",
    metavar="LIST",
    multiple=True,
    callback=_parse_architecture_option,
    help="The architectures that must be there, and no others.",
)
@click.option(
    "--find-db",
    metavar="FILE",
    multiple=True,
    type=options.PATH,
    help="Also require rows for the solvers that this find-db puts first.",
)
@click.option("--recompile", is_flag=True, help="Also compare each row with a fresh build.")
@options.compiler
@options.timeout
@options.strict
@options.allow_undecided
@options.jobs
@options.verbose
@options.no_cache
def command(
    paths: tuple[Path, ...],
    host: HostRequest,
    output_format: str | None,
    output: Path | None,
    verbose: bool,
    strict: bool,
    allow_undecided: bool,
    **keywords: Any,
) -> None:
    """Check that each cached kernel takes the arguments that MIOpen's host code passes.

    PATH is a .kdb, .ukdb or .kdb.bz2, or a folder of them. With no HOST, the scan looks around
    the file for a checkout, a ROCm install or a user cache's version, and otherwise checks
    against every bundled release.

    Exit status: 0 nothing wrong, 1 an error finding, 2 bad input, 3 something undecided.
    """
    from kdbcheck import api
    from kdbcheck.model.results.status import Policy
    from kdbcheck.report.destination import choose_destination

    inputs = [*paths, keywords["accept"], *keywords["find_db"], *host.files]
    destination = choose_destination(output_format, output, inputs, verbose=verbose)
    keywords["find_db"] = keywords["find_db"] or None
    result = api.scan_kdbs(*paths, **vars(host), **keywords)
    print_messages("error", (file.error for file in result.files if file.error))
    if destination.format != "text" or destination.path is not None:
        print_messages("note", dict.fromkeys(note for file in result.files for note in file.notes))
    api.write_result(result, destination, Policy(strict, allow_undecided), host.arguments)
    click.get_current_context().exit(
        api.exit_status(result, strict=strict, allow_undecided=allow_undecided)
    )
