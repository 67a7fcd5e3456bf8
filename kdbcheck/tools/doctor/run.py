"""Collect a machine's inventory and run every check on it."""

from kdbcheck.check.host.request import HostRequest
from kdbcheck.check.host.resolve import resolve_host
from kdbcheck.model.results.finding import SEVERITY_ORDER
from kdbcheck.rocm.machine import Machine
from kdbcheck.support.cache import get_user_cache
from kdbcheck.tools.doctor.checks import (
    compiler,
    corruption,
    journals,
    locations,
    missing_kdbs,
    orphaned_caches,
    overrides,
    rows,
    tuning,
    unlistable_directories,
)
from kdbcheck.tools.doctor.inventory import collect_inventory
from kdbcheck.tools.doctor.model import DoctorReport

_CHECK_MODULES = (
    overrides,
    locations,
    unlistable_directories,
    missing_kdbs,
    corruption,
    journals,
    rows,
    compiler,
    tuning,
    orphaned_caches,
)


def check_machine(
    machine: Machine, arch: str | None = None, request: HostRequest | None = None
) -> DoctorReport:
    request = request or HostRequest()
    explicit_host = resolve_host(request, get_user_cache()) if request.given else None
    inventory = collect_inventory(machine, arch, request, explicit_host)
    # Deduplicate, since two installs that share a directory report its problems twice.
    findings = dict.fromkeys(
        finding for module in _CHECK_MODULES for finding in module.check(inventory)
    )
    ordered = sorted(findings, key=lambda finding: SEVERITY_ORDER.index(finding.severity))
    return DoctorReport(inventory, tuple(ordered))
