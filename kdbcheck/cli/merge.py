"""`kdbcheck merge`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kdbcheck.cli import options
from kdbcheck.cli.exits import print_messages

if TYPE_CHECKING:
    from kdbcheck.check.host.request import HostRequest


@click.command(
    "merge",
    short_help="Join KDBs and user caches of one architecture into one KDB.",
    epilog="""\b
Example:
  kdbcheck merge gfx942.kdb caches/ --library /opt/rocm -o db/gfx942.kdb""",
)
@options.kdbs
@options.add_host_options
@options.output(required=True, metavar="NEW_KDB", help="Where to write the merged KDB.")
@options.force
@options.allow_undecided
@options.jobs
@options.no_cache
def command(
    kdbs: tuple[Path, ...],
    host: HostRequest,
    output: Path,
    allow_undecided: bool,
    **keywords: Any,
) -> None:
    """Join KDBs and user caches of one architecture, so that warm caches become a system KDB.

    Unreadable rows are left out, and with a HOST stale ones too. Two different binaries under one
    key are reported, and the later file wins. A folder stands for its KDBs, in order of name.

    Exit status: 0 written, 2 bad input, 3 written with rows that HOST leaves undecided.
    """
    from kdbcheck import api
    from kdbcheck.support.escape import escape_unprintable
    from kdbcheck.tools.merge import text

    result = api.merge_kdbs(*kdbs, output=output, **vars(host), **keywords)
    print_messages("warning", text.format_warnings(result))
    print_messages("note", text.format_notes(result))
    for line in text.format_summary(result, output):
        click.echo(escape_unprintable(line))
    raise click.exceptions.Exit(api.exit_status(result, allow_undecided=allow_undecided))
