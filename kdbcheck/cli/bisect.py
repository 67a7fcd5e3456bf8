"""`kdbcheck bisect`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kdbcheck.cli import options

if TYPE_CHECKING:
    from kdbcheck.source.repository.commits import Commit


@click.command(
    "bisect",
    short_help="Find the commit at which a KDB turns stale.",
    epilog="""\b
Example:
  kdbcheck bisect gfx942.kdb --source MIOpen rocm-6.1.0 develop""",
)
@click.argument("kdb", type=options.PATH)
@click.argument("good")
@click.argument("bad")
@click.option(
    "--source",
    type=options.PATH,
    metavar="DIR",
    required=True,
    help="A git checkout or git directory.",
)
@options.no_cache
def command(kdb: Path, good: str, bad: str, source: Path, use_cache: bool) -> None:
    """Find the first commit after GOOD, up to BAD, at which rows of KDB are stale.

    It follows first parents, and reads git's objects only: the work tree stays as it is.

    Exit status: 0 no row is stale at BAD, 1 the commit was found, 2 bad input, 3 undecided.
    """
    from kdbcheck.support.cache import get_user_cache
    from kdbcheck.support.escape import escape_unprintable, format_path_argument
    from kdbcheck.tools.bisect.bisection import bisect_kdb
    from kdbcheck.tools.bisect.text import compute_bisection_status, write_bisection

    def print_progress(commit: Commit, state: str) -> None:
        click.echo(escape_unprintable(f"{commit.short}: {state}"), err=True)

    bisection = bisect_kdb(kdb, source, good, bad, get_user_cache(use_cache), print_progress)
    write_bisection(bisection, format_path_argument(str(source)), sys.stdout)
    click.get_current_context().exit(compute_bisection_status(bisection))
