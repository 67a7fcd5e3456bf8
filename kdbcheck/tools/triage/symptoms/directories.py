"""Symptoms of problems with the directories that contain a user's databases."""

from kdbcheck.tools.triage.symptoms.model import (
    CacheAtFault,
    Cause,
    CheckKind,
    Symptom,
    SymptomSeverity,
)


def _create_directory_causes(
    text: str, sign: str, remedy: str, only_if: str = ""
) -> tuple[Cause, Cause]:
    """Return one cause for the kernel cache and one for the tuning databases.

    Each has its own directory, and both fail in the same ways.
    """
    return (
        Cause(
            text.replace("{}", "the kernel cache"),
            sign,
            remedy.replace("{}", "`MIOPEN_CUSTOM_CACHE_DIR`"),
            in_cache=True,
            only_if=only_if,
        ),
        Cause(
            text.replace("{}", "the tuning and find databases"),
            "The same holds for `~/.config/miopen`.",
            remedy.replace("{}", "`MIOPEN_USER_DB_PATH`"),
            only_if=only_if,
        ),
    )


SYMPTOMS = (
    Symptom(
        "cannot-open",
        "`Cannot open database file:PATH.ukdb`",
        "Cannot open database file",
        SymptomSeverity.ERROR,
        CacheAtFault.UNKNOWN,
        CheckKind.FILE,
        (
            Cause(
                "The kernel cache's path has characters outside ASCII, as a Windows profile may, "
                "or cannot be written.",
                "The message holds the path.",
                "Set `MIOPEN_CUSTOM_CACHE_DIR` to a writable folder with an ASCII path. "
                "`MIOPEN_USER_DB_PATH` does not move this file.",
                in_cache=True,
            ),
            Cause(
                "The tuning database's folder cannot be written.",
                "The path ends in `.udb`.",
                "For a `.udb`, set `MIOPEN_USER_DB_PATH` to a writable folder.",
            ),
        ),
    ),
    Symptom(
        "disk-io",
        "`SQLite database: disk I/O error`",
        "SQLite database: disk I/O error",
        SymptomSeverity.ERROR,
        CacheAtFault.UNKNOWN,
        CheckKind.FILE,
        _create_directory_causes(
            "The folder of {} cannot be written, as happens in Singularity containers.",
            "No file is named: from inside the container, try to write to `~/.cache/miopen`.",
            "Point {} at a writable local folder.",
        ),
    ),
    Symptom(
        "locking",
        "`SQLite database: locking protocol` or `Timeout while waiting for Database`",
        "SQLite database: (?:locking protocol|database is locked)"
        "|Timeout while waiting for Database",
        SymptomSeverity.ERROR,
        CacheAtFault.UNKNOWN,
        CheckKind.FILE,
        _create_directory_causes(
            "The folder of {} is on a network file system, such as Lustre, or many jobs share it.",
            "`df -T ~/.cache/miopen` shows the file system.",
            "Point {} at a local disk, with a folder for each job.",
        ),
    ),
    Symptom(
        "find-db-race",
        "`boost::filesystem::permissions: No such file or directory`",
        r"^(?!.*\.u?kdb).*(?:filesystem::permissions|cannot set permissions): No such file",
        SymptomSeverity.ERROR,
        CacheAtFault.NO,
        CheckKind.NONE,
        (
            Cause(
                "Parallel runs that share one home folder probably race on the find database.",
                "The path ends in `.ufdb.txt`.",
                "Give each node its own `MIOPEN_USER_DB_PATH`.",
            ),
        ),
    ),
    Symptom(
        "find-db-lock",
        "`Db lock has failed to lock`, or an error on `miopen-lockfiles`",
        "Db lock has failed to lock|Error creating file <.*> for locking"
        "|miopen-lockfiles.*timed out",
        SymptomSeverity.ERROR,
        CacheAtFault.NO,
        CheckKind.NONE,
        (
            Cause(
                "The lock of a find or tuning database is held by another job, or is another "
                "user's.",
                "`miopen-lockfiles`, in `/tmp` or beside the databases, holds old files.",
                "Give each job its own local `MIOPEN_USER_DB_PATH` and `TMPDIR`. With no job "
                "running, remove `miopen-lockfiles`.",
            ),
        ),
    ),
    Symptom(
        "permission-clash",
        "`Permission denied`, `Operation not permitted` or `attempt to write a readonly database` "
        "on MIOpen's files",
        r"^(?=.*(?i:miopen|\.u?kdb|\.u?fdb|\.udb)).*"
        "(?:Permission denied|Operation not permitted|Read-only file system|Access is denied)"
        "|SQLite database: attempt to write a readonly database",
        SymptomSeverity.ERROR,
        CacheAtFault.UNKNOWN,
        CheckKind.FILE,
        (
            Cause(
                "The lock files of the find databases belong to another user.",
                "The path holds `miopen-lockfiles`.",
                "Point `TMPDIR` at a folder of your own.",
                only_if="miopen-lockfiles",
            ),
            *_create_directory_causes(
                "The files of {} are in a `/tmp` that all users share, as when the home folder is "
                "on the network.",
                "The files in `/tmp` belong to another user.",
                "Point {} at a folder of your own.",
                only_if=r"""[ "'\[]/tmp/(?:\.cache|\.config|gfx)""",
            ),
            *_create_directory_causes(
                "MIOpen keeps {} in {folder}, which is not writable.",
                "The folder is read-only or another user's, as `HOME` may be in a container.",
                "Make {folder} writable, or point {} at a folder of your own.",
            ),
        ),
    ),
    Symptom(
        "filesystem-error",
        "Any other `filesystem error`, or a full disk, on MIOpen's files",
        r"^(?=.*(?i:miopen|\.u?kdb|\.u?fdb|\.udb)).*(?:filesystem(?: error|::)|create_directories"
        "|No space left|quota exceeded|Too many open files|Failed to create temp file)",
        SymptomSeverity.ERROR,
        CacheAtFault.UNKNOWN,
        CheckKind.FILE,
        (
            Cause(
                "The process has too many files open: MIOpen holds one for each loaded binary.",
                "The message says so.",
                "Raise the limit with `ulimit -n`.",
                only_if="Too many open files",
            ),
            *_create_directory_causes(
                "MIOpen cannot use {folder} for {}: it is full or absent, or jobs race for it.",
                "The system's own words follow the operation's name.",
                "Point {} at a local folder that exists and has room, one for each job.",
            ),
            Cause(
                "The temporary folder is full or absent.",
                "The path is under `TMPDIR`.",
                "Point `TMPDIR` at a folder that exists and has room.",
                only_if="(?i)te?mp",
            ),
        ),
    ),
    Symptom(
        "sqlite-error",
        "Any other `Internal error while accessing SQLite database`",
        "Internal error while accessing SQLite database",
        SymptomSeverity.ERROR,
        CacheAtFault.UNKNOWN,
        CheckKind.FILE,
        _create_directory_causes(
            "SQLite cannot use the folder of {}, which may be full.",
            "SQLite's own words end the message.",
            "Point {} at an empty local folder.",
        ),
    ),
)
