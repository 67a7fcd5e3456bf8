"""The Python interface, on which the command line is built.

Each function is named verb_noun, so that no submodule can shadow it, and imports its dependencies
when called. Its keywords are its command's options; `**host` takes the fields of `HostRequest`.
"""

# `inspect.signature` evaluates deferred annotations, and the result types are imported lazily.
from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, get_type_hints

from kdbcheck.check.host.request import HostRequest
from kdbcheck.model.results.scan import ScanResult
from kdbcheck.model.results.status import Policy
from kdbcheck.support.cache import Cache, get_user_cache
from kdbcheck.support.errors import KdbcheckError

if TYPE_CHECKING:
    from kdbcheck.check.accept.model import AcceptList
    from kdbcheck.model.contract.model import Contract
    from kdbcheck.model.find_db import FindDbChoices
    from kdbcheck.model.results.finding import Finding
    from kdbcheck.report.destination import Destination
    from kdbcheck.rocm.compiler.model import BuildSettings
    from kdbcheck.tools.diff.comparison import DiffResult
    from kdbcheck.tools.dry_run.model import DryRunResult
    from kdbcheck.tools.merge.run import MergeResult
    from kdbcheck.tools.prune.plan import PruneResult
    from kdbcheck.tools.rebuild.model import RebuildResult
    from kdbcheck.tools.triage.diagnosis import Diagnosis

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class ContractResult:
    """What a host passes to its kernels, and the launches that disagree with their kernel."""

    contract: Contract
    findings: tuple[Finding, ...]
    host: str  # human-readable description
    kernel: str | None  # the name or pattern that the launches were filtered by


if TYPE_CHECKING:
    Reportable = ScanResult | DiffResult | ContractResult | DryRunResult | Diagnosis


def scan_kdbs(
    *paths: StrPath,
    source: StrPath | None = None,
    rev: str | None = None,
    contract: StrPath | None = None,
    rocm: str | None = None,
    library: StrPath | None = None,
    accept: StrPath | None = None,
    built_from: str | None = None,
    expect_arch: str | Iterable[str] | None = None,
    find_db: StrPath | Iterable[StrPath] | None = None,
    recompile: bool = False,
    compiler: StrPath | None = None,
    timeout: float | None = None,
    jobs: int | None = 1,
    use_cache: bool = True,
    **host: StrPath | None,
) -> ScanResult:
    """Check KDBs against a host. A bad host raises KdbcheckError; a bad file has `error` set.

    `jobs=None` starts a worker for each core. Workers never import the caller's main module.
    """
    from kdbcheck.check.host.resolve import resolve_built_from, resolve_host
    from kdbcheck.check.scan.scanner import ScanOptions, scan_paths

    if not paths:
        raise KdbcheckError("there is nothing to scan", "Give at least one KDB or folder")
    request = _build_host_request(
        source=source, rev=rev, contract=contract, rocm=rocm, library=library, **host
    )
    find_dbs = () if find_db is None else _read_find_dbs(find_db)
    archs = None if expect_arch is None else parse_architectures(expect_arch)
    accept_list = _load_accept_list(accept)
    cache = get_user_cache(use_cache)
    if not recompile and (compiler, timeout) != (None, None):
        raise KdbcheckError("--compiler and --timeout are for compiling", "Add --recompile")
    settings = _create_build_settings(compiler, timeout, jobs, cache) if recompile else None
    built_from_host = resolve_built_from(request, built_from, cache)
    options = ScanOptions(jobs, cache, built_from_host, archs, settings, find_dbs)
    result = scan_paths(map(Path, paths), resolve_host(request, cache), options)
    if accept_list is None:
        return result
    from kdbcheck.check.accept.apply import apply_accept_list

    return apply_accept_list(accept_list, result)


def diff_versions(
    old: StrPath | None = None,
    new: StrPath | None = None,
    *,
    source: StrPath | None = None,
    staged: bool = False,
    kdb: StrPath | Iterable[StrPath] | None = None,
    accept: StrPath | None = None,
    use_cache: bool = True,
) -> DiffResult:
    """Compare two KDBs, contracts, checkouts, bundled releases, or revisions of `source`.

    Without `new`, `old` is a range such as "develop...HEAD". `kdb` names the shipped KDBs, or
    directories of them.
    """
    from kdbcheck.tools.diff.comparison import (
        compare_operands,
        find_shipped_kdbs,
        mark_accepted_findings,
    )
    from kdbcheck.tools.diff.revisions import choose_operands

    old_operand, new_operand = (None if side is None else os.fspath(side) for side in (old, new))
    operands = choose_operands(
        old_operand, new_operand, _build_host_request(source=source).source, staged
    )
    accept_list = _load_accept_list(accept)
    kdbs = find_shipped_kdbs(map(Path, [kdb] if isinstance(kdb, str | os.PathLike) else kdb or ()))
    result = compare_operands(*operands, get_user_cache(use_cache), kdbs)
    return result if accept_list is None else mark_accepted_findings(result, accept_list)


def prune_kdb(
    kdb: StrPath,
    output: StrPath,
    *,
    unused: bool = False,
    force: bool = False,
    jobs: int | None = 1,
    use_cache: bool = True,
    **host: StrPath | None,
) -> PruneResult:
    """Copy `kdb` to `output` without its stale and unreadable rows.

    With `unused`, drop its unused rows too.
    """
    from kdbcheck.check.host.resolve import resolve_host
    from kdbcheck.check.scan.scanner import ScanOptions
    from kdbcheck.kdb.store.output import check_output
    from kdbcheck.tools.prune.plan import write_pruned_kdb

    request = _build_host_request(**host)
    check_output([Path(kdb), *request.files], Path(output), force)
    options = ScanOptions(jobs, get_user_cache(use_cache))
    resolved_host = resolve_host(request, options.cache)
    return write_pruned_kdb(Path(kdb), resolved_host, options, Path(output), drop_unused=unused)


def rebuild_kdbs(
    *kdbs: StrPath,
    output: StrPath,
    everything: bool = False,
    recompile: bool = False,
    keep_going: bool = False,
    compiler: StrPath | None = None,
    timeout: float | None = None,
    force: bool = False,
    jobs: int | None = 1,
    use_cache: bool = True,
    **host: StrPath | None,
) -> RebuildResult:
    """Copy `kdbs` with their stale and unreadable rows recompiled; `everything` is `--all`."""
    from kdbcheck.check.host.resolve import resolve_host
    from kdbcheck.kdb.store.output import plan_copies
    from kdbcheck.tools.rebuild.model import RebuildScope
    from kdbcheck.tools.rebuild.run import write_rebuilt_kdbs

    request = _build_host_request(**host)
    copies = plan_copies(_require_kdb_paths(kdbs), os.fspath(output), request.files, force)
    settings = _create_build_settings(compiler, timeout, jobs, get_user_cache(use_cache))
    scope = RebuildScope(everything, recompile, keep_going)
    return write_rebuilt_kdbs(copies, resolve_host(request, settings.cache), scope, settings)


def merge_kdbs(
    *kdbs: StrPath,
    output: StrPath,
    force: bool = False,
    jobs: int | None = 1,
    use_cache: bool = True,
    **host: StrPath | None,
) -> MergeResult:
    """Merge the readable rows of `kdbs` of one architecture. With a host, omit stale rows."""
    from kdbcheck.check.host.resolve import resolve_host
    from kdbcheck.kdb.store.find import find_kdbs
    from kdbcheck.kdb.store.output import check_output
    from kdbcheck.tools.merge.run import write_merged_kdb

    request, cache = _build_host_request(**host), get_user_cache(use_cache)
    paths = [
        path for requested_path in _require_kdb_paths(kdbs) for path in find_kdbs(requested_path)
    ]
    check_output([*paths, *request.files], Path(output), force)
    return write_merged_kdb(paths, Path(output), resolve_host(request, cache), jobs, cache)


def derive_contract(
    *,
    kernel: str | None = None,
    accept: StrPath | None = None,
    use_cache: bool = True,
    **host: StrPath | None,
) -> ContractResult:
    """Derive what a host passes to each kernel, or only to the kernels that match `kernel`."""
    from kdbcheck.check.accept.apply import Acceptor
    from kdbcheck.check.host.resolve import require_contract
    from kdbcheck.check.scan.lint import lint_contract
    from kdbcheck.model.contract.lookup import narrow_to_kernel

    accept_list = _load_accept_list(accept)
    contract, description = require_contract(_build_host_request(**host), get_user_cache(use_cache))
    findings = lint_contract(contract, kernel)
    if accept_list is not None:
        findings = Acceptor(accept_list).finalize_findings(findings, complete=kernel is None)
    if kernel is not None:
        contract = narrow_to_kernel(contract, kernel)
    return ContractResult(contract, findings, description, kernel)


def simulate_run(
    *command: StrPath,
    arch: str,
    problems: StrPath | None = None,
    cus: int | None = None,
    library: StrPath | None = None,
    kdb: StrPath | None = None,
    save: StrPath | None = None,
    force: bool = False,
    timeout: float | None = None,
    use_cache: bool = True,
) -> DryRunResult:
    """Run `command`, or a file of `problems`, with MIOpen on a simulated GPU.

    Ctrl-C stops the program; the result then contains what was recorded, with `interrupt` set.
    """
    from kdbcheck.tools.dry_run.model import DryRunRequest
    from kdbcheck.tools.dry_run.run import execute_dry_run

    problems, library, kdb, save = (
        None if path is None else Path(path) for path in (problems, library, kdb, save)
    )
    argv = tuple(os.fspath(argument) for argument in command)
    request = DryRunRequest(arch, argv, problems, cus, library, kdb, save, force, timeout)
    return execute_dry_run(request, get_user_cache(use_cache))


def triage_log(
    log: StrPath,
    *,
    kdb: StrPath | Iterable[StrPath] = (),
    good: StrPath | None = None,
    use_cache: bool = True,
    **host: StrPath | None,
) -> Diagnosis:
    """Find the fault in `log`, and determine whether the kernel cache caused it."""
    from kdbcheck.tools.triage.run import run_triage

    kdbs = tuple(map(Path, [kdb] if isinstance(kdb, str | os.PathLike) else kdb))
    good_log = None if good is None else os.fspath(good)
    return run_triage(
        os.fspath(log), good_log, kdbs, _build_host_request(**host), get_user_cache(use_cache)
    )


def exit_status(
    result: ScanResult
    | DiffResult
    | ContractResult
    | DryRunResult
    | RebuildResult
    | MergeResult
    | Diagnosis,
    *,
    strict: bool = False,
    allow_undecided: bool = False,
) -> int:
    """Return the status that the result's command would exit with."""
    policy = Policy(strict, allow_undecided)
    if hasattr(result, "as_scan"):
        result = result.as_scan()
    if isinstance(result, ScanResult):
        return int(policy.compute_scan_status(result))
    if hasattr(result, "get_exit_status"):
        return int(result.get_exit_status(policy))
    return int(policy.compute_status(result.findings))


def write_report(
    result: Reportable,
    output: StrPath | None = None,
    *,
    format: str | None = None,
    verbose: bool = False,
    strict: bool = False,
    allow_undecided: bool = False,
    **host: StrPath | None,
) -> None:
    """Write `result` to `output` or standard output. Suggested commands include `host`."""
    from kdbcheck.report.destination import choose_destination

    request = _build_host_request(**host)
    writer = _select_writer(result, Policy(strict, allow_undecided), request.arguments)
    if format not in (None, *writer.formats):
        raise KdbcheckError(f"{format!r} is no format here", f"Give {' or '.join(writer.formats)}")
    path = None if output is None else Path(output)
    input_paths = [*map(Path, writer.inputs), *request.files]
    writer.write(choose_destination(format, path, input_paths, writer.formats, verbose))


def write_result(
    result: Reportable, destination: Destination, policy: Policy, host_arguments: Sequence[str] = ()
) -> None:
    """Write `result` to a `destination` that the command validated before it ran."""
    from kdbcheck.report.destination import protect_inputs

    writer = _select_writer(result, policy, host_arguments)
    # Directories have been expanded only at this point.
    protect_inputs(destination.path, map(Path, writer.inputs))
    writer.write(destination)


class _ReportWriter(NamedTuple):
    write: Callable[[Destination], None]
    formats: Sequence[str]
    inputs: Sequence[str]  # the files that the report must not overwrite


def _select_writer(
    result: Reportable, policy: Policy, host_arguments: Sequence[str]
) -> _ReportWriter:
    """Dispatch on the type of `result`. Types that are slow to import are tested last."""
    from kdbcheck.report.formats import BASIC_FORMATS, FORMATS

    if isinstance(result, ScanResult):
        from kdbcheck.report.render import write_scan

        write = partial(write_scan, result, policy, host_arguments=host_arguments)
        return _ReportWriter(write, FORMATS, [file.path for file in result.files])
    if isinstance(result, ContractResult):
        return _ReportWriter(
            partial(_write_contract, result, policy, host_arguments), BASIC_FORMATS, []
        )
    from kdbcheck.tools.dry_run.model import DryRunResult

    if isinstance(result, DryRunResult):
        from kdbcheck.tools.dry_run.report import write_dry_run

        return _ReportWriter(partial(write_dry_run, result, policy), FORMATS, [result.subject])
    from kdbcheck.tools.diff.comparison import DiffResult

    if isinstance(result, DiffResult):
        inputs = [result.old, result.new, *result.kdbs]
        return _ReportWriter(partial(_write_diff, result, policy), FORMATS, inputs)
    from kdbcheck.tools.triage.run import write_diagnosis

    return _ReportWriter(partial(write_diagnosis, result), BASIC_FORMATS, result.inputs)


def _write_contract(
    result: ContractResult, policy: Policy, host_arguments: Sequence[str], destination: Destination
) -> None:
    if destination.format == "json":
        from kdbcheck.model.contract.json.document import dump_contract
        from kdbcheck.report.formats.json import serialize_finding

        with destination.open() as stream:
            stream.write(dump_contract(result.contract, [*map(serialize_finding, result.findings)]))
    else:
        from kdbcheck.report.render import write_contract

        report_arguments = (result.host, result.kernel, policy, host_arguments)
        write_contract(result.contract, result.findings, destination, *report_arguments)


def _write_diff(result: DiffResult, policy: Policy, destination: Destination) -> None:
    from kdbcheck.report.diff import write_diff

    write_diff(
        (result.old, result.new),
        result.checked,
        policy,
        destination,
        kdbs=result.kdbs,
        notes=result.notes,
        accept_findings=result.accept_findings,
    )


def parse_architectures(lists: str | Iterable[str]) -> tuple[str, ...]:
    """Return the architectures in lists such as `gfx90a,gfx942` or CMake's `gfx90a:xnack-;...`."""
    text = lists if isinstance(lists, str) else ",".join(lists)
    names = [target.partition(":")[0] for target in re.findall(r"[^,;\s]+", text.lower())]
    for name in names or [""]:
        if not re.fullmatch(r"gfx[0-9a-f]{3,4}(-strict)?", name):
            raise KdbcheckError(f"{name!r} is no architecture", "Give a list like gfx90a,gfx942")
    return tuple(dict.fromkeys(names))


def _read_find_dbs(paths: StrPath | Iterable[StrPath]) -> tuple[FindDbChoices, ...]:
    from kdbcheck.tools.operations.finddb import read_first_choices

    requested_paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    return tuple(map(read_first_choices, dict.fromkeys(map(Path, requested_paths))))


def _load_accept_list(path: StrPath | None) -> AcceptList | None:
    if path is None:
        return None
    from kdbcheck.check.accept.load import load_accept_list

    return load_accept_list(Path(path))


def _require_kdb_paths(kdbs: tuple[StrPath, ...]) -> list[Path]:
    if not kdbs:
        raise KdbcheckError("no KDB was given", "Give at least one KDB or folder")
    return list(map(Path, kdbs))


def _create_build_settings(
    compiler: StrPath | None, timeout: float | None, jobs: int | None, cache: Cache
) -> BuildSettings:
    """Validate `compiler` and `timeout`, so that a bad value fails before any work starts."""
    from kdbcheck.rocm.compiler.model import DEFAULT_TIMEOUT, BuildSettings
    from kdbcheck.rocm.compiler.selection import resolve_compiler_option
    from kdbcheck.rocm.machine import get_local_machine

    if timeout is not None and not timeout > 0:
        raise KdbcheckError(f"the timeout {timeout} is no length of time", "Give it in seconds")
    resolved_compiler = (
        None if compiler is None else resolve_compiler_option(Path(compiler), get_local_machine())
    )
    return BuildSettings(resolved_compiler, timeout or DEFAULT_TIMEOUT, jobs, cache)


def _build_host_request(**host: Any) -> HostRequest:
    for name, field_type in get_type_hints(HostRequest).items():
        if field_type == Path | None and host.get(name) is not None:
            host[name] = Path(host[name])
    return HostRequest(**host)
