"""After a database error, check whether the database was a kernel cache."""

import re

from kdbcheck.kdb.store.probe import FileKind, probe_file
from kdbcheck.model.advice import Advice
from kdbcheck.support.escape import format_path_argument
from kdbcheck.tools.triage.checks.model import CheckContext, CheckResult, create_unknown_result
from kdbcheck.tools.triage.symptoms.model import CacheAtFault

# The file name takes precedence over the directory name, since the user may put both kinds of
# database in one directory.
_PATH_PATTERNS = (
    (CacheAtFault.YES, re.compile(r"\.u?kdb\b|kern_db\.[ch]pp|binary_cache\.cpp")),
    (CacheAtFault.NO, re.compile(r"\.u?[fp]?db\b|miopen-lockfiles")),
    # Only the kernel cache has a directory named after MIOpen's version.
    (
        CacheAtFault.YES,
        re.compile(r"(?<=[/\\])[0-9]+\.[0-9]+\.[0-9]+\.[\w-]*(?=[/\\]*(?:[\]\"']|$))"),
    ),
    (
        CacheAtFault.YES,
        re.compile(r"\.cache[/\\]+miopen|\.miopen[/\\]+cache|[/\\]\.cache(?=[\]\"'])"),
    ),
    (
        CacheAtFault.NO,
        re.compile(r"\.config[/\\]+miopen|\.miopen[/\\]+db|[/\\]\.config(?=[\]\"'])"),
    ),
)
_RUN_DOCTOR = Advice.from_command(
    "Check the caches and their folders, where the program runs:", "kdbcheck", "doctor"
)


def check_database_name(context: CheckContext) -> CheckResult:
    fault = context.run.faults[0]
    texts = [("The message", fault.text)]
    opened = fault.state.just_opened
    if opened and fault.line - opened.line <= 3:
        texts.append((f"Line {opened.line}, just before it,", opened.value.path))
    for location, text in texts:
        for cache_at_fault, pattern in _PATH_PATTERNS:
            if match := pattern.search(text):
                kind = (
                    "the kernel cache"
                    if cache_at_fault is CacheAtFault.YES
                    else "a tuning or find database"
                )
                return CheckResult(cache_at_fault, (f"{location} names {kind} (`{match[0]}`).",))
    return create_unknown_result("The message names no kernel database.", advice=[_RUN_DOCTOR])


def check_journal_mode(context: CheckContext) -> CheckResult:
    name_result = check_database_name(context)
    for path in context.caches.paths if name_result.answer is not CacheAtFault.NO else ():
        if path.suffix.lower() == ".kdb" and probe_file(path).wal_mode:
            command = ("sqlite3", format_path_argument(path), "PRAGMA journal_mode=delete")
            return CheckResult(
                CacheAtFault.YES,
                (f"The system KDB {path} is in WAL mode.",),
                cause="The system KDB is in WAL mode, which needs a writable folder.",
                proven=True,
                advice=(Advice("As the file's owner, switch it to a plain journal:", (command,)),),
            )
    return name_result


def check_integrity(context: CheckContext) -> CheckResult:
    name_result = check_database_name(context)
    for path in context.caches.paths if name_result.answer is not CacheAtFault.NO else ():
        if read_error := context.caches.find_read_error(path):
            return CheckResult(CacheAtFault.YES, (f"{read_error}.",))
    return name_result


def check_lfs_pointer(context: CheckContext) -> CheckResult | None:
    for path in context.caches.paths:
        kind = probe_file(path).kind
        if kind in (FileKind.LFS_POINTER, FileKind.EMPTY):
            description = "empty" if kind is FileKind.EMPTY else "a Git LFS pointer"
            return CheckResult(
                CacheAtFault.YES, (f"{path} is {description}, which MIOpen takes for missing.",)
            )
    return None
