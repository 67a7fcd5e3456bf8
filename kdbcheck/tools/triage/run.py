"""Run triage on the paths that the user specified, and write the diagnosis as a report."""

import json
from dataclasses import replace
from pathlib import Path

from kdbcheck.check.host.request import HostRequest
from kdbcheck.report.destination import Destination
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.triage.checks.model import CheckContext
from kdbcheck.tools.triage.checks.rows import KernelDatabases
from kdbcheck.tools.triage.compare import compare_runs
from kdbcheck.tools.triage.diagnosis import Diagnosis, diagnose_run
from kdbcheck.tools.triage.json import serialize_diagnosis
from kdbcheck.tools.triage.log.reader import STANDARD_INPUT, read_log
from kdbcheck.tools.triage.text import write_diagnosis_text


def run_triage(
    log: str, good: str | None, kdbs: tuple[Path, ...], host: HostRequest, cache: Cache
) -> Diagnosis:
    if log == good == STANDARD_INPUT:
        raise KdbcheckError("only one of the two logs can be standard input", "Save one to a file")
    caches = KernelDatabases(kdbs, host, cache)
    inputs = tuple(str(path) for path in (log, good, *caches.paths, *host.files) if path)
    diagnosis = replace(diagnose_run(CheckContext(read_log(log), caches)), inputs=inputs)
    if good is None:
        return diagnosis
    failing_state = diagnosis.run.state
    return replace(
        diagnosis, comparison=compare_runs(read_log(good, failing_state.rank).state, failing_state)
    )


def write_diagnosis(diagnosis: Diagnosis, destination: Destination) -> None:
    with destination.open() as stream:
        if destination.format == "json":
            stream.write(json.dumps(serialize_diagnosis(diagnosis), indent=2) + "\n")
        else:
            write_diagnosis_text(diagnosis, stream)
