"""`kdbcheck repro`."""

import click

from kdbcheck.cli.exits import print_messages


@click.command(
    "repro",
    short_help="Turn a log or a problem into a script or command that runs it again.",
    context_settings={"ignore_unknown_options": True},  # They are MIOpenDriver's options.
    epilog="""\b
Examples:
  kdbcheck repro crash.log > repro.py
  kdbcheck repro 3-224-224-7x7-64-112-112-16-3x3-2x2-1x1-0-NCHW-FP16-F --as driver
  kdbcheck repro 'MIOpenDriver convfp16 -n 16 -c 3 -H 224 -W 224 -k 64 -F 1' --as benchdnn
  kdbcheck repro mb1_ic64oc64_ih56oh56kh3sh1dh0ph1_iw56ow56kw3sw1dw0pw1 --as json""",
)
@click.argument("words", metavar="LOG_OR_KEY", nargs=-1, required=True)
@click.option(
    "--as",
    "output_format",
    type=click.Choice(("torch", "driver", "benchdnn", "json")),
    default="torch",
    show_default=True,
    help="A PyTorch script, MIOpenDriver commands, benchdnn commands, or the fields.",
)
@click.option(
    "--before",
    type=click.IntRange(min=0),
    metavar="N",
    help="From a log, keep only N of the operations that ran before the failing one.",
)
def command(words: tuple[str, ...], output_format: str, before: int | None) -> None:
    """Write what runs an operation again, away from the program that it failed in.

    LOG_OR_KEY is a log file (- for standard input), a find-db or perf-db key, a MIOpenDriver or
    benchdnn command, or a oneDNN descriptor. From a log, the operations that ran before the
    failing one come first, since some faults need them. The script takes --device cuda, xpu or cpu.
    """
    from kdbcheck.report.destination import Destination
    from kdbcheck.tools.repro.render import render_workload
    from kdbcheck.tools.repro.workload import read_workload

    rendering = render_workload(read_workload(" ".join(words), before), output_format)
    print_messages("note", rendering.notes)
    with Destination().open() as stream:
        stream.write(rendering.text)
