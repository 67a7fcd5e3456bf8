"""Writing a result in the format that the user chose."""

import importlib
import sys
from collections.abc import Sequence
from dataclasses import replace

from kdbcheck.model.contract.model import Contract
from kdbcheck.model.results.finding import Finding
from kdbcheck.model.results.scan import ScanResult
from kdbcheck.model.results.status import Policy
from kdbcheck.report.destination import Destination
from kdbcheck.report.model import Report
from kdbcheck.support.escape import escape_unprintable


def write_report(report: Report, destination: Destination) -> None:
    """Write a report. Each format is the module of its name, loaded only when asked for."""
    writer = importlib.import_module(f"{__package__}.formats.{destination.format}")
    with destination.open() as stream:
        writer.write(replace(report, verbose=destination.verbose), stream)
    if destination.path is not None:
        # A job that fails must not leave an empty log.
        outcome = f"Wrote {destination.path}. {report.outcome}: {report.tally}."
        print(escape_unprintable(outcome), file=sys.stderr)


def write_scan(
    result: ScanResult, policy: Policy, destination: Destination, host_arguments: Sequence[str] = ()
) -> None:
    write_report(Report(result, policy, host_arguments=tuple(host_arguments)), destination)


def write_contract(
    contract: Contract,
    findings: Sequence[Finding],
    destination: Destination,
    host: str = "",
    kernel: str | None = None,
    policy: Policy | None = None,
    host_arguments: Sequence[str] = (),
) -> None:
    """Write the text report of `contract`. `kernel` is the name it was filtered by, if any."""
    from kdbcheck.report.contract_text import write_contract_text
    from kdbcheck.report.library_text import write_library_text

    if contract.kernels_only:
        with destination.open() as stream:
            return write_library_text(contract, host, kernel, stream)
    lint_report = Report(
        ScanResult((), tuple(findings)),
        policy or Policy(),
        command="contract",
        host_arguments=() if kernel else tuple(host_arguments),
        headline=host,
        sides=("kernel", "host"),
        verbose=destination.verbose,
    )
    with destination.open() as stream:
        return write_contract_text(contract, lint_report, kernel, stream)
