"""Check whether an error-free run compiles kernels that the KDB stores under a similar key."""

import re

from kdbcheck.support.text_format import format_count
from kdbcheck.tools.triage.checks.candidates import is_same_key
from kdbcheck.tools.triage.checks.model import (
    CheckContext,
    CheckResult,
    create_unknown_result,
    format_row_label,
)
from kdbcheck.tools.triage.log.events import LoadEvent, LoadOutcome, RowKey
from kdbcheck.tools.triage.log.state import LogEntry, ProcessState
from kdbcheck.tools.triage.symptoms.model import CacheAtFault

_TARGET = re.compile(r"(-mcpu=\w+)\S*")


def list_cache_misses(state: ProcessState) -> list[LogEntry[LoadEvent]]:
    return [entry for entry in state.loads.values() if entry.value.outcome is LoadOutcome.COMPILED]


def check_missed_keys(context: CheckContext) -> CheckResult:
    missed = {
        _strip_target_features(entry.value.key): entry for entry in list_cache_misses(context.state)
    }
    for key, entry in context.state.loads.items():
        # MIOpen may retry the lookup without the target features, and get a hit.
        if entry.value.outcome is LoadOutcome.CACHED:
            missed.pop(_strip_target_features(key), None)
    files = {key.kernel_file for key in missed}
    rows = context.find_rows(
        lambda key, _: key.kernel_file in files and _strip_target_features(key) in missed
    )
    pairs = [(row, missed[_strip_target_features(row.key)]) for row in rows]
    near_matches = [
        (row, entry) for row, entry in pairs if not is_same_key(row.key, entry.value.key)
    ]
    if near_matches:
        row, entry = near_matches[0]
        evidence = (
            f"Line {entry.line} asks in vain for {_format_target(entry.value.key)}. "
            f"{format_row_label(row)} has the same key with {_format_target(row.key)}."
        )
        return CheckResult(
            CacheAtFault.YES, (evidence,), rows=tuple(row for row, _ in near_matches)
        )
    evidence = f"This run compiled {format_count(len(missed), 'binary', 'binaries')}."
    has_features = any(":" in _format_target(entry.value.key) for entry in missed.values())
    if has_features and not context.caches.paths:
        return create_unknown_result(evidence, advice=[context.suggest_kdb_option()])
    return CheckResult(CacheAtFault.NO, (evidence,))


def _strip_target_features(key: RowKey) -> RowKey:
    return RowKey(key.kernel_file, " ".join(_TARGET.sub(r"\1", key.options).split()))


def _format_target(key: RowKey) -> str:
    match = _TARGET.search(key.options)
    return f"`{match[0]}`" if match else "no target"
