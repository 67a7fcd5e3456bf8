"""`kdbcheck regen`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from kdbcheck.cli import options
from kdbcheck.cli.exits import print_messages

if TYPE_CHECKING:
    from kdbcheck.check.host.request import HostRequest


@click.command(
    "regen",
    short_help="List the rows to rebuild, or the commands that would rebuild them on a GPU.",
    epilog="""\b
Examples:
  kdbcheck regen gfx942.kdb --source MIOpen
  kdbcheck regen gfx942.kdb --source MIOpen --as driver > commands.txt""",
)
@options.kdbs
@options.add_host_options
@click.option(
    "--as",
    "output_format",
    type=click.Choice(("rows", "kernels", "driver", "fin")),
    default="rows",
    show_default=True,
    help="File and options, kernel names, MIOpenDriver commands, or jobs for fin.",
)
@click.option(
    "--find-db",
    type=options.PATH,
    metavar="FILE",
    help="The problems for driver and fin. Default: the find-db beside KDB, or in --source.",
)
def command(
    kdbs: tuple[Path, ...], host: HostRequest, output_format: str, find_db: Path | None
) -> None:
    """List what to rebuild in KDBs: sorted, without duplicates, and plain enough to pipe.

    A row does not name its problems, so driver and fin give candidates. Rows with no command,
    and those that a rebuild would not mend, are named on standard error. The exit status is 0
    when the list was written, or 3 if the version of MIOpen is unknown, or its library can decide
    no row.
    """
    from kdbcheck.report.destination import Destination
    from kdbcheck.support.cache import get_user_cache
    from kdbcheck.tools.regen.plan import plan_regeneration

    listing, status = plan_regeneration(kdbs, host, output_format, find_db, get_user_cache())
    with Destination().open() as stream:
        stream.write(listing.text)
    print_messages("note", listing.notes)
    raise click.exceptions.Exit(status)
