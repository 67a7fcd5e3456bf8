"""`kdbcheck dry-run`."""

from pathlib import Path
from typing import Any

import click

from kdbcheck.cli import options
from kdbcheck.cli.exits import print_messages
from kdbcheck.support.errors import KdbcheckError


@click.command(
    "dry-run",
    short_help="Run the real MIOpen on a simulated GPU, and check each look-up and launch.",
    context_settings={"allow_interspersed_args": False},
    epilog="""\b
Examples:
  kdbcheck dry-run --arch gfx942 --kdb gfx942.kdb --problems gfx942130.HIP.fdb.txt
  kdbcheck dry-run --arch gfx1100 --problems resnet50.txt --save gfx1100.kdb
  kdbcheck dry-run --arch gfx942 --kdb gfx942.kdb -- MIOpenDriver conv -F 1 -V 0""",
)
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
@click.option("--arch", required=True, metavar="TARGET", help="Such as gfx1100 or gfx90a:xnack+.")
@click.option(
    "--cus", type=int, metavar="N", help="Compute units. Default: by a file's name, or the usual."
)
@click.option(
    "--library", type=options.PATH, metavar="PATH", help="libMIOpen.so, or a folder that holds one."
)
@click.option("--kdb", type=options.PATH, metavar="KDB", help="The KDB to check.")
@click.option(
    "--problems",
    type=options.PATH,
    metavar="FILE",
    help="A find-db, MIOpenDriver commands, or a log that holds some.",
)
@click.option(
    "--save",
    type=options.PATH,
    metavar="NEW_KDB",
    help="Write the KDB with the missing rows added.",
)
@click.option("--force", is_flag=True, help="Replace NEW_KDB if it exists.")
@click.option(
    "--timeout",
    type=float,
    metavar="SECONDS",
    help="For COMMAND, or for each problem. Default: until it is idle for 15 minutes.",
)
@options.report_format
@options.output()
@options.strict
@options.no_cache
def command(
    words: tuple[str, ...],
    output_format: str | None,
    output: Path | None,
    strict: bool,
    **keywords: Any,
) -> None:
    """Run COMMAND, or each problem of a file, with MIOpen on a simulated GPU.

    It reports each key that the KDB lacks, and each launch that does not fit the binary that was
    loaded. It needs Linux, MIOpen and a C compiler, and leaves your caches and tuning alone.
    The device computes nothing, so it cannot tell which solver is the fastest.

    Exit status: 0 nothing wrong, 1 an error finding, 2 bad input, 3 something undecided.
    """
    from kdbcheck import api
    from kdbcheck.model.results.status import Policy
    from kdbcheck.report.destination import choose_destination

    save = keywords["save"]
    if save and output and save.resolve() == output.resolve():
        raise KdbcheckError(f"-o and --save both name {output}", "Name another file for the report")
    inputs = [keywords[name] for name in ("kdb", "problems", "library")]
    destination = choose_destination(output_format, output, [*inputs, *map(Path, words[:1])])
    result = api.simulate_run(*words, **keywords)
    print_messages("error", filter(None, [result.error]))
    if destination.format != "text" or destination.path is not None:
        print_messages("note", result.notes)
    api.write_result(result, destination, Policy(strict))
    status = api.exit_status(result, strict=strict)
    click.get_current_context().exit(128 + result.interrupt if result.interrupt else status)
