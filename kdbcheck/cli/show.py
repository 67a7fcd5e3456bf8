"""`kdbcheck show`."""

import contextlib
import sys
from pathlib import Path

import click

from kdbcheck.cli import options


@click.command("show")
@click.argument("kdb", type=options.PATH)
@click.option(
    "--kernel",
    metavar="GLOB",
    help="Only the kernels, or kernel files, whose name matches; with their arguments.",
)
@click.option(
    "--extract",
    type=options.PATH,
    metavar="DIR",
    help="Write each listed row's code object into DIR.",
)
@options.plain_format
@options.no_cache
def command(
    kdb: Path, kernel: str | None, extract: Path | None, output_format: str, use_cache: bool
) -> None:
    """List the rows of a KDB, and what their kernels expect.

    It needs no source. The exit status is 1 when a row is unreadable.

    \b
    Example:
      kdbcheck show gfx942.kdb --kernel 'naive_conv_*_fwd_nchw_*'
    """
    from kdbcheck.kdb.decode.reading import decode_rows, open_with_progress
    from kdbcheck.model.results.status import Status
    from kdbcheck.support.cache import get_user_cache
    from kdbcheck.tools.show.extract import RowExtractor
    from kdbcheck.tools.show.json import write_json
    from kdbcheck.tools.show.rows import Listing
    from kdbcheck.tools.show.text import write_text

    with open_with_progress(kdb) as database:
        # The rows appear as they are read, and a progress bar would be drawn over them.
        rows = decode_rows(database, cache=get_user_cache(use_cache), progress=False)
        listing = Listing(kdb, rows, kernel, RowExtractor(database, extract) if extract else None)
        with contextlib.closing(rows):
            (write_json if output_format == "json" else write_text)(listing, sys.stdout)
    if listing.error:
        raise listing.error
    if listing.totals.unreadable or listing.totals.unsearched:
        sys.exit(Status.ERROR_FOUND)
