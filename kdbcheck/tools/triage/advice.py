"""Build the suggested next steps of a diagnosis, including their commands."""

from kdbcheck.check.host.request import HostRequest
from kdbcheck.model.advice import Advice
from kdbcheck.support.escape import format_path_argument
from kdbcheck.tools.triage.log.state import LoggedRun, ProcessState
from kdbcheck.tools.triage.symptoms.model import SymptomSeverity

MIOPEN_LOGGING = "MIOPEN_LOG_LEVEL=6 MIOPEN_ENABLE_LOGGING_CMD=1"
ONEDNN_LOGGING = "ONEDNN_VERBOSE=all"
_GENERIC_SEVERITIES = (SymptomSeverity.FOREIGN, SymptomSeverity.DEATH)
RERUN_WITHOUT_CACHE = Advice.from_command(
    "Run again without the cache. If the fault stays, the cache is not its cause:",
    "MIOPEN_DISABLE_CACHE=1",
    "YOUR_COMMAND",
)


def suggest_verbose_logging(run: LoggedRun, is_onednn_fault: bool) -> list[Advice]:
    """Suggest more detailed logging, if that would help.

    `is_onednn_fault` indicates that the fault points to oneDNN.
    """
    state = run.state
    if is_onednn_fault:
        if state.unfinished:
            return []
        return [
            _suggest_logged_rerun(
                "Log the primitive that is created and never runs:", ONEDNN_LOGGING
            )
        ]
    if state.ambiguous:
        text = "Run one process alone, or have the launcher label every line (`srun --label`)."
        return [Advice(text)]
    if state.launches or state.loads:
        return []
    advice = [
        _suggest_logged_rerun("Log each problem, kernel launch and cache look-up:", MIOPEN_LOGGING)
    ]
    is_generic = all(fault.symptom.severity in _GENERIC_SEVERITIES for fault in run.faults)
    if is_generic and state == ProcessState():
        advice.append(_suggest_logged_rerun("Or, if the program uses oneDNN:", ONEDNN_LOGGING))
    return advice


def suggest_kdb_option(log: str, state: ProcessState, host: HostRequest) -> Advice:
    """Suggest rerunning triage with the databases that the log names."""
    paths = [database.path for database in state.databases if database.path] or ["KDB"]
    hint = "" if state.databases else " (`kdbcheck doctor` lists them)"
    text = f"Check the kernel's row in the databases that the run used{hint}:"
    return _suggest_triage_rerun(text, log, paths, host.arguments or _infer_host_arguments(state))


def suggest_host_option(log: str, state: ProcessState, kdb: str) -> Advice:
    text = "Name the MIOpen that ran, with --rocm VERSION or --source DIR:"
    return _suggest_triage_rerun(text, log, [kdb], _infer_host_arguments(state))


def suggest_repro(log: str) -> Advice:
    text = "Write a PyTorch script that runs the same operations:"
    return Advice.from_command(
        text, "kdbcheck", "repro", _format_log_argument(log), redirect=" > repro.py"
    )


def _suggest_logged_rerun(text: str, variables: str) -> Advice:
    return Advice.from_command(text, *variables.split(), "YOUR_COMMAND", redirect=" > run.log 2>&1")


def _suggest_triage_rerun(text: str, log: str, kdbs: list[str], host: tuple[str, ...]) -> Advice:
    options = [argument for path in kdbs for argument in ("--kdb", format_path_argument(path))]
    return Advice.from_command(
        text, "kdbcheck", "triage", _format_log_argument(log), *options, *host
    )


def _format_log_argument(name: str) -> str:
    return name if name == "-" else format_path_argument(name)


def _infer_host_arguments(state: ProcessState) -> tuple[str, ...]:
    # The first two components of HIP's version are the ROCm release's; the third is a build number.
    release = ".".join(state.versions.get("HIP", "").split(".")[:2])
    return "--rocm", f"{release}.0" if release else "VERSION"
