"""Serialize a diagnosis as JSON, as specified by schemas/triage.schema.json."""

from dataclasses import asdict
from typing import Any

from kdbcheck.tools.operations.json import serialize_operation
from kdbcheck.tools.operations.text import format_operation_id
from kdbcheck.tools.triage.checks.rows import CheckedRow
from kdbcheck.tools.triage.compare import RunComparison
from kdbcheck.tools.triage.diagnosis import Diagnosis
from kdbcheck.tools.triage.log.events import LoadEvent, PrimitiveStep
from kdbcheck.tools.triage.log.state import CacheUsage, LogEntry, RunStep


def serialize_diagnosis(diagnosis: Diagnosis) -> dict[str, Any]:
    state = diagnosis.run.state
    return {
        "schema": 1,
        "cache_at_fault": diagnosis.answer.value,
        "symptom": diagnosis.symptom.id if diagnosis.symptom else None,
        "solver": diagnosis.solver,
        "kernel": state.kernel.value.name if state.kernel else None,
        "problem": format_operation_id(state.problem.value) if state.problem else None,
        "evidence": list(diagnosis.evidence),
        "causes": list(diagnosis.causes),
        "next_steps": [str(step) for step in diagnosis.next_steps],
        "faults": [
            {
                "symptom": fault.symptom.id,
                "line": fault.line,
                "text": fault.text,
                "role": fault.role.value,
                "log": fault.log.name if fault.log else None,
            }
            for fault in diagnosis.run.listed_faults
        ],
        "failed": diagnosis.run.failed,
        "complete": not diagnosis.run.gaps,
        "summary": _serialize_usage(diagnosis.run.usage),
        "process": state.rank or None,
        "versions": dict(state.versions),
        "operation": serialize_operation(state.problem.value) if state.problem else None,
        "binary": _serialize_binary(state.binary) if state.binary else None,
        "rows": [_serialize_row(row) for row in diagnosis.rows],
        "unfinished": [_serialize_primitive(entry) for entry in reversed(state.unfinished)],
        "last_finished": _serialize_primitive(state.last_finished) if state.last_finished else None,
        "ran_before": [format_operation_id(operation) for operation in state.history],
        "comparison": _serialize_comparison(diagnosis.comparison) if diagnosis.comparison else None,
        "notes": list(diagnosis.notes),
    }


def _serialize_usage(usage: CacheUsage) -> dict[str, Any]:
    naive = [{"problem": problem or None, "solver": solver} for problem, solver in usage.naive]
    return asdict(usage) | {"naive": naive}


def _serialize_binary(entry: LogEntry[LoadEvent]) -> dict[str, Any]:
    return {
        "line": entry.line,
        "kernel_file": entry.value.key.kernel_file,
        "options": entry.value.key.options,
        "origin": entry.value.outcome.name.lower(),
    }


def _serialize_row(row: CheckedRow) -> dict[str, Any]:
    return {
        "path": str(row.path),
        "id": row.id,
        "kernel_file": row.key.kernel_file,
        "options": row.key.options,
        "verdict": row.verdict.value,
    }


def _serialize_primitive(entry: LogEntry[PrimitiveStep]) -> dict[str, Any]:
    return {
        "line": entry.line,
        "stage": entry.value.stage.value,
        "problem": str(entry.value.primitive),
        "implementation": entry.value.primitive.implementation,
    }


def _serialize_comparison(comparison: RunComparison) -> dict[str, Any]:
    divergence = None
    if comparison.divergence:
        good, bad = comparison.divergence
        divergence = {"good": _serialize_step(good), "bad": _serialize_step(bad)}
    return {
        "differences": [asdict(difference) for difference in comparison.differences],
        "first_divergence": divergence,
        "notes": list(comparison.notes),
    }


def _serialize_step(entry: LogEntry[RunStep] | None) -> dict[str, Any] | None:
    return {"line": entry.line, **entry.value._asdict()} if entry else None
