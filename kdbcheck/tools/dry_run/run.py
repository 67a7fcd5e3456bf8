"""Perform a dry run: prepare the sandbox, run the workload, check the trace, and save rows."""

import math
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from kdbcheck.kdb.store.output import check_output
from kdbcheck.model.kdb_name import parse_kdb_name
from kdbcheck.rocm.device import runtime
from kdbcheck.rocm.device.build import require_supported_platform
from kdbcheck.rocm.device.gpu import SimulatedGpu, parse_gpu
from kdbcheck.rocm.device.trace import read_trace
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.text_format import format_count
from kdbcheck.tools.dry_run import library, rows
from kdbcheck.tools.dry_run.findings import RunAnalyzer
from kdbcheck.tools.dry_run.launches import LaunchChecker
from kdbcheck.tools.dry_run.model import DryRunRequest, DryRunResult
from kdbcheck.tools.dry_run.problems import ProblemFile, read_problems
from kdbcheck.tools.dry_run.recording import RecordedLaunch, Recording
from kdbcheck.tools.dry_run.sandbox import Sandbox, list_tuning_files
from kdbcheck.tools.dry_run.workload import WorkloadOutcomes, run_command, run_problems

LaunchObserver = Callable[[RecordedLaunch], None]


def execute_dry_run(
    request: DryRunRequest, cache: Cache, observe: LaunchObserver | None = None
) -> DryRunResult:
    """Run `request` and check its trace. `observe` is also called with each launch."""
    _validate_request(request)
    gpu = _select_gpu(request)
    problem_file = read_problems(request.problems) if request.problems else ProblemFile((), "", 0)
    explicit_library = library.resolve_library_option(request.library) if request.library else None
    expected_library = explicit_library or library.find_installed_library()
    if request.problems and expected_library is None:
        raise KdbcheckError("no MIOpen library was found on this machine", "Add --library PATH")
    with tempfile.TemporaryDirectory(prefix="kdbcheck-") as directory:
        sandbox = Sandbox(
            Path(directory).absolute(),
            gpu,
            expected_library if request.problems else explicit_library,
        )
        sandbox.prepare(cache)
        tuning_directory = library.find_tuning_directory(expected_library)
        if tuning_directory:
            sandbox.add_tuning_files(tuning_directory)
        if problem_file.find_db:
            sandbox.find_db.unlink(missing_ok=True)  # It may be a link to the installed one.
            sandbox.find_db.write_text(problem_file.find_db, encoding="utf-8")
        if request.kdb:
            rows.copy_kdb(request.kdb, sandbox.kdb)
        if request.problems:
            outcomes = run_problems(problem_file.problems, sandbox, request.timeout)
        else:
            outcomes = run_command(request.command, sandbox, request.timeout)
        return _build_result(
            request, sandbox, problem_file, outcomes, tuning_directory, cache, observe
        )


def _validate_request(request: DryRunRequest) -> None:
    if bool(request.command) == bool(request.problems):
        raise KdbcheckError(
            "there are two things to run" if request.command else "there is nothing to run",
            "Give either --problems FILE, or -- and a command",
        )
    if request.timeout is not None and not 0 < request.timeout < math.inf:
        raise KdbcheckError(f"the timeout is {request.timeout}", "Give a number of seconds")
    require_supported_platform()
    if request.save:
        inputs = filter(None, [request.kdb, request.problems, request.library])
        check_output(inputs, request.save, request.force)
        if not os.access(request.save.parent, os.W_OK):
            raise KdbcheckError(f"cannot write in {request.save.parent}", "Save somewhere else")


def _select_gpu(request: DryRunRequest) -> SimulatedGpu:
    """Return the GPU. Without --cus, take the count from a file named for this processor."""
    gpu = parse_gpu(request.arch, request.cus)
    files = filter(None, [request.kdb, request.save, request.problems])
    for path in files if request.cus is None else ():
        name = parse_kdb_name(re.sub(r"\..*", ".kdb", path.name))
        if name and name.arch == gpu.processor and name.compute_units:
            return parse_gpu(request.arch, name.compute_units)
    return gpu


def _build_result(
    request: DryRunRequest,
    sandbox: Sandbox,
    problem_file: ProblemFile,
    outcomes: WorkloadOutcomes,
    tuning_directory: Path | None,
    cache: Cache,
    observe: LaunchObserver | None,
) -> DryRunResult:
    gpu, recording = sandbox.gpu, Recording()
    checker = LaunchChecker(
        gpu, library.EmbeddedSources(recording, gpu.processor, cache).find_signature
    )
    for launch in recording.replay_trace(read_trace(sandbox.trace)):
        checker.check_launch(launch)
        if observe:
            observe(launch)
    for module, names in recording.symbols.items():
        checker.check_symbols(module, names)

    input_rows = rows.read_row_ids(sandbox.kdb) if request.kdb else {}
    compiled = rows.read_compiled_keys(sandbox.list_user_caches())
    # MIOpen looked up every key that it compiled, even if its log does not show it.
    for key in compiled:
        recording.needs.setdefault(key, set())
    unloaded = recording.needs.keys() - {module.key for module in recording.symbols}
    unloaded_row_ids = [input_rows[key] for key in unloaded if key in input_rows]
    decode_errors = (
        rows.find_decode_errors(sandbox.kdb, unloaded_row_ids) if unloaded_row_ids else {}
    )

    majors = {path: runtime.detect_major_version(path, n) for path, n in recording.runtimes.items()}
    version_errors = (
        runtime.check_hip_version(path, major) for path, major in majors.items() if major
    )
    error = next((str(version_error) for version_error in version_errors if version_error), None)
    incomplete_reasons = list(_check_tuning_databases(recording, tuning_directory, gpu))
    notes = list(_list_notes(request, problem_file, recording, checker))
    notes += [f"{path} states no HIP version." for path, major in majors.items() if not major]

    saved, added = None, {}
    if request.save and error is None and (input_rows or compiled):
        added = {key: path for key, path in compiled.items() if key not in input_rows}
        rows.save_rows(sandbox.kdb if request.kdb else None, added, request.save)
        saved = str(request.save)
        notes.append(
            f"Wrote {saved}: {format_count(len(input_rows), 'row')} kept, {len(added):,} added."
        )
        loaded = {module.key for module in recording.symbols if module.compiled}
        if unsaved_count := len(loaded - compiled.keys()):
            incomplete_reasons.append(
                f"MIOpen did not store {format_count(unsaved_count, 'row')}, so {saved} "
                f"is incomplete."
            )
    elif request.save:
        incomplete_reasons.append(f"There was nothing to save, so {request.save} was not written.")

    analyzer = RunAnalyzer(
        recording, outcomes, problem_file.problems, input_rows if request.kdb else None
    )
    program = request.command[0] if request.command else None
    findings = (
        *analyzer.report_launch_findings(checker),
        *analyzer.report_row_findings(decode_errors, added),
        *analyzer.report_failed_problems(),
        *analyzer.report_incomplete_run(program, incomplete_reasons),
    )
    return DryRunResult(
        subject=str(request.kdb or request.problems or program),
        target=gpu.target,
        compute_units=gpu.compute_units,
        library=", ".join(map(str, library.list_loaded_libraries(recording))) or None,
        launches=recording.launches,
        lookups=analyzer.list_lookups(),
        findings=findings,
        notes=tuple(notes),
        problems=len(problem_file.problems),
        has_kdb=request.kdb is not None,
        saved=saved,
        error=error,
        interrupt=outcomes.interrupt,
    )


def _check_tuning_databases(
    recording: Recording, used_directory: Path | None, gpu: SimulatedGpu
) -> Iterator[str]:
    """Yield a message if the program loaded a MIOpen whose tuning databases were not provided."""

    def resolve_tuning_files(directory: Path | None) -> set[str]:
        return (
            {os.path.realpath(path) for path in list_tuning_files(directory, gpu)}
            if directory
            else set()
        )

    for loaded in library.list_loaded_libraries(recording):
        if resolve_tuning_files(library.find_tuning_directory(loaded)) != resolve_tuning_files(
            used_directory
        ):
            yield (
                f"The program loaded {loaded} without its own tuning databases, so it may have "
                "chosen other kernels than on a real GPU. Name that file with --library."
            )


def _list_notes(
    request: DryRunRequest, problem_file: ProblemFile, recording: Recording, checker: LaunchChecker
) -> Iterator[str]:
    if request.kdb is None:
        yield "With no --kdb, MIOpen saw an empty cache. No installed KDB was checked."
    if problem_file.find_db:
        yield "The problem file was MIOpen's find-db too, so it chose the solvers."
    if problem_file.other_lines:
        yield (
            f"{format_count(problem_file.other_lines, 'line')} of the problem file "
            f"named no problem."
        )
    if recording.skipped:
        yield (
            f"{format_count(recording.skipped, 'launch', 'launches')} of rocBLAS, hipBLASLt "
            f"or built-in "
            "kernels, which no cache holds, went unchecked."
        )
    if checker.opaque:
        yield (
            f"With no source for the structs of "
            f"{format_count(len(checker.opaque), 'kernel')}, pointers "
            "inside them were checked only for having been freed."
        )
