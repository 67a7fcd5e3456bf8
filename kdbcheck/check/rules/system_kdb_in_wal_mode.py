"""Report a system KDB that cannot be opened without write access to its directory."""

from collections.abc import Iterator

from kdbcheck.check.rules.contexts import FileContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy, Severity


def check_file(context: FileContext) -> Iterator[Finding]:
    scan = context.scan
    if scan.wal_mode and scan.name and scan.path.lower().endswith((".kdb", ".kdb.bz2")):
        yield RULE.build_finding(
            "The system KDB is in WAL mode. For a user who cannot write its folder, MIOpen fails "
            "with `unable to open database file`.",
            cause="the system KDB is in WAL mode",
        )


RULE = Rule(
    id="system-kdb-in-wal-mode",
    severity=Severity.ERROR,
    remedy=Remedy.REVIEW,
    summary="A system KDB is in SQLite's WAL mode",
    explanation=(
        "SQLite opens such a file only if it can make a log beside it, and an install's folder "
        "is read-only to most users. MIOpen keeps a user cache in WAL mode, so a system KDB that "
        "was made by renaming one has this fault.\n\n"
        "The rule applies to a `.kdb` or `.kdb.bz2` that is named for a device, as MIOpen's are."
    ),
    advice=(
        "Run `PRAGMA journal_mode=DELETE` on the unpacked file, or ship the copy that "
        "`kdbcheck prune` writes."
    ),
    check_file=check_file,
)
