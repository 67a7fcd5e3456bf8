"""`kdbcheck prune`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from kdbcheck.cli import options
from kdbcheck.cli.exits import print_messages
from kdbcheck.support.errors import KdbcheckError

if TYPE_CHECKING:
    from kdbcheck.check.host.request import HostRequest
    from kdbcheck.tools.prune.plan import PruneResult


@click.command("prune")
@options.kdbs
@options.add_host_options
@options.copies
@click.option("--unused", is_flag=True, help="Also drop the rows that are never looked up.")
@options.force
@options.jobs
@options.no_cache
def command(
    kdbs: tuple[Path, ...],
    host: HostRequest,
    output: str,
    unused: bool,
    force: bool,
    jobs: int | None,
    use_cache: bool,
) -> None:
    """Copy a KDB without its stale and unreadable rows.

    MIOpen then compiles just those kernels, and loads the rest. Undecided rows are kept.
    KDB is a .kdb, .ukdb or .kdb.bz2, or a folder of them, and is never changed. The exit status
    is 0 when the copy was written, or 3 if the version of MIOpen is unknown, or its library can
    decide no row.

    \b
    Example:
      kdbcheck prune gfx942.kdb --source ~/MIOpen -o pruned.kdb
    """
    from kdbcheck.check.host.resolve import resolve_host
    from kdbcheck.check.scan.scanner import ScanOptions
    from kdbcheck.kdb.store.output import plan_copies
    from kdbcheck.model.results.status import Status
    from kdbcheck.support.cache import get_user_cache
    from kdbcheck.tools.prune.plan import write_pruned_kdb

    copies = plan_copies(kdbs, output, host.files, force)
    scan_options = ScanOptions(jobs, get_user_cache(use_cache))
    resolved_host = resolve_host(host, scan_options.cache)
    status = Status.OK
    for kdb, copy in copies:
        try:
            pruned = write_pruned_kdb(kdb, resolved_host, scan_options, copy, drop_unused=unused)
        except KdbcheckError as error:
            print_messages("error", [str(error)])
            status = Status.BAD_INPUT
            continue
        _print_summary(pruned, copy)
        if pruned.is_undecided and status is Status.OK:
            status = Status.UNDECIDED
    raise click.exceptions.Exit(status)


def _print_summary(pruned: PruneResult, output_path: Path) -> None:
    from collections import Counter

    from kdbcheck.report.phrases import format_row_summary
    from kdbcheck.support.escape import escape_unprintable

    print_messages("note", pruned.notes)
    counts = pruned.scan.summary
    dropped = Counter({verdict: counts[verdict] for verdict in pruned.dropped})
    click.echo(escape_unprintable(f"Wrote {output_path}, checked against {pruned.scan.host}."))
    click.echo(
        f"Kept {format_row_summary(counts - dropped)}.\nDropped {format_row_summary(dropped)}."
    )
