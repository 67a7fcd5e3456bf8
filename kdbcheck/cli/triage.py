"""`kdbcheck triage`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from kdbcheck.cli import options

if TYPE_CHECKING:
    from kdbcheck.check.host.request import HostRequest


@click.command(
    "triage",
    short_help="Read a crash log, and say whether the kernel cache is at fault.",
    epilog="""\b
Examples:
  kdbcheck triage crash.log
  kdbcheck triage crash.log --kdb /opt/rocm/share/miopen/db/gfx942.kdb --rocm 6.2.0
  kdbcheck triage crash.log.gz --good yesterday.log""",
)
@click.argument("log")
@click.option("--good", metavar="LOG", help="The log of a run that worked, to compare with.")
@click.option(
    "--kdb",
    "kdbs",
    multiple=True,
    type=options.PATH,
    metavar="PATH",
    help="A KDB that the run used, or a folder of them. May be repeated.",
)
@options.add_host_options
@options.plain_format
def command(
    log: str, good: str | None, kdbs: tuple[Path, ...], host: HostRequest, output_format: str
) -> None:
    """Find the fault in a MIOpen or oneDNN log, and what ran before it.

    LOG is a file, compressed or not, or - for standard input. The best logs come from
    MIOPEN_LOG_LEVEL=6 MIOPEN_ENABLE_LOGGING_CMD=1, or from ONEDNN_VERBOSE=all.

    Exit status: 0 the cache is not at fault, 1 it is, 2 bad input, 3 unknown.
    """
    from kdbcheck import api

    diagnosis = api.triage_log(log, kdb=kdbs, good=good, **vars(host))
    api.write_report(diagnosis, format=output_format)
    click.get_current_context().exit(api.exit_status(diagnosis))
