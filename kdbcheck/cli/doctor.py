"""`kdbcheck doctor`."""

from typing import TYPE_CHECKING

import click

from kdbcheck.cli import options
from kdbcheck.report.formats import BASIC_FORMATS

if TYPE_CHECKING:
    from kdbcheck.check.host.request import HostRequest


@click.command("doctor")
@options.add_host_options
@click.option(
    "--arch",
    metavar="ARCH",
    help="The GPU, such as gfx942 or gfx90a:xnack+, where the kernel driver does not say.",
)
@options.plain_format
@click.pass_context
def command(ctx: click.Context, host: HostRequest, arch: str | None, output_format: str) -> None:
    """Check the caches that MIOpen would load on this machine.

    Finds ROCm installs, PyTorch's own MIOpen and the user's caches, scans each against the
    library that owns it, and gives the command that mends each problem. It changes nothing.
    HOST names a MIOpen that it does not find by itself.

    \b
    Example:
      kdbcheck doctor --arch gfx942
    """
    import json

    from kdbcheck.report.destination import choose_destination
    from kdbcheck.rocm.machine import get_local_machine
    from kdbcheck.tools.doctor.json import serialize_doctor_report
    from kdbcheck.tools.doctor.run import check_machine
    from kdbcheck.tools.doctor.text import write_doctor_text

    destination = choose_destination(output_format, None, inputs=[], formats=BASIC_FORMATS)
    result = check_machine(get_local_machine(), arch, host)
    with destination.open() as stream:
        if destination.format == "json":
            stream.write(json.dumps(serialize_doctor_report(result), indent=2) + "\n")
        else:
            write_doctor_text(result, stream)
    ctx.exit(result.status)
