"""The checks that can replace a symptom's default result with a proven one."""

from collections.abc import Callable, Mapping

from kdbcheck.tools.triage.checks import files, host_failures, keys, launch, loading
from kdbcheck.tools.triage.checks.model import CheckContext, CheckResult
from kdbcheck.tools.triage.symptoms.model import CheckKind

# If a check returns None, the symptom's default result applies.
CHECKS: Mapping[CheckKind, Callable[[CheckContext], CheckResult | None]] = {
    CheckKind.NONE: lambda context: None,
    CheckKind.LAUNCH: launch.check_launch,
    CheckKind.DEATH: host_failures.check_termination,
    CheckKind.BUILD: host_failures.check_build,
    CheckKind.GRID: host_failures.check_grid,
    CheckKind.RERUN: lambda context: None,
    CheckKind.SYMBOL: loading.check_symbol,
    CheckKind.BLOB: loading.check_blob,
    CheckKind.MODULE: loading.check_module,
    CheckKind.FILE: files.check_database_name,
    CheckKind.JOURNAL: files.check_journal_mode,
    CheckKind.INTEGRITY: files.check_integrity,
    CheckKind.POINTER: files.check_lfs_pointer,
    CheckKind.KEYS: keys.check_missed_keys,
}
