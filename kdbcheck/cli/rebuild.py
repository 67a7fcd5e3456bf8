"""`kdbcheck rebuild`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kdbcheck.cli import options
from kdbcheck.cli.exits import print_messages

if TYPE_CHECKING:
    from kdbcheck.check.host.request import HostRequest


@click.command(
    "rebuild",
    short_help="Copy a KDB, with its stale and unreadable rows compiled again.",
    epilog="""\b
Examples:
  kdbcheck rebuild gfx942.kdb --source MIOpen -o rebuilt/
  kdbcheck rebuild ~/.cache/miopen --library /opt/rocm --all -o rebuilt/""",
)
@options.kdbs
@options.add_host_options
@options.copies
@click.option("--all", "everything", is_flag=True, help="Rebuild every row.")
@click.option("--recompile", is_flag=True, help="Also rebuild rows that differ from a fresh build.")
@options.compiler
@options.timeout
@click.option("--keep-going", is_flag=True, help="Write the copy even if a row does not build.")
@options.force
@options.allow_undecided
@options.jobs
@options.no_cache
def command(
    kdbs: tuple[Path, ...], host: HostRequest, allow_undecided: bool, **keywords: Any
) -> None:
    """Compile a KDB's stale and unreadable rows again from their keys, and copy the rest.

    It needs clang and no GPU. HOST is a --source or a --library. KDB is a .kdb, .ukdb or
    .kdb.bz2, or a folder of them, and is never changed.

    Exit status: 0 every row is sound, 1 a row is left unmended, 2 bad input, 3 a row is undecided.
    """
    from kdbcheck import api
    from kdbcheck.support.escape import escape_unprintable
    from kdbcheck.tools.rebuild import text

    result = api.rebuild_kdbs(*kdbs, **vars(host), **keywords)
    for file in result.files:
        print_messages("warning", file.warnings)
        print_messages("error", text.format_errors(file))
        print_messages("note", text.format_notes(file))
        for line in text.format_summary(file):
            click.echo(escape_unprintable(line))
    raise click.exceptions.Exit(api.exit_status(result, allow_undecided=allow_undecided))
