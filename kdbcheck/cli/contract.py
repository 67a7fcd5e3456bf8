"""`kdbcheck contract`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kdbcheck.cli import options
from kdbcheck.cli.exits import print_messages
from kdbcheck.report.formats import BASIC_FORMATS

if TYPE_CHECKING:
    from kdbcheck.check.host.request import HostRequest


@click.command(
    "contract",
    short_help="Show or save what the host passes to each kernel.",
    epilog="""\b
Examples:
  kdbcheck contract --source MIOpen --kernel 'naive_conv_*_fwd_nchw_half_double_half'
  kdbcheck contract --source MIOpen --rev rocm-6.2.0 -o rocm-6.2.0.json
  kdbcheck contract --library /opt/rocm -o installed.json
  kdbcheck contract --source MIOpen --strict""",
)
@options.add_host_options
@click.option("--kernel", metavar="NAME", help="Keep the launches that may call this kernel.")
@options.contract_format
@options.output(help="Write to this file. `scan --contract` reads the JSON form.")
@options.accept
@click.option("--strict", is_flag=True, help="Exit 1 if a launch disagrees with its kernel.")
@options.verbose
@options.no_cache
def command(
    host: HostRequest,
    output_format: str | None,
    output: Path | None,
    verbose: bool,
    strict: bool,
    **keywords: Any,
) -> None:
    """Derive from MIOpen's host code the arguments that it passes to each kernel.

    The report says how many launch sites were resolved, and warns of each launch that disagrees
    with its kernel's own source. It needs a HOST and no KDB.
    """
    from kdbcheck import api
    from kdbcheck.model.results.status import Policy
    from kdbcheck.report.destination import choose_destination

    inputs = [*host.files, keywords["accept"]]
    destination = choose_destination(output_format, output, inputs, BASIC_FORMATS, verbose)
    result = api.derive_contract(**vars(host), **keywords)
    if destination.format == "json" and result.contract.kernels_only:
        print_messages("note", ["a library's invokers are not read, so its contract has no launch"])
    elif destination.format == "json" and result.kernel and not result.contract.launches:
        print_messages("note", [f"no resolved launch may call {result.kernel}"])
    api.write_result(result, destination, Policy(strict), host.arguments)
    click.get_current_context().exit(api.exit_status(result, strict=strict))
