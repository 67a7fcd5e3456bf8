"""Symptoms of databases that are missing, unused, corrupt or in the wrong format."""

from kdbcheck.tools.triage.symptoms.model import (
    CacheAtFault,
    Cause,
    CheckKind,
    Symptom,
    SymptomSeverity,
)

_LFS_POINTER = Cause(
    "The KDB is a Git LFS pointer: its content was never fetched.",
    "The file is a few lines of text. The build warns and goes on.",
    "If the file is a pointer, run `git lfs pull` in MIOpen's checkout, then build or install "
    "again.",
    in_cache=True,
)

UNUSED_KERNELS = Symptom(
    "unused-kernels",
    "No error, but kernels that the KDB ships are compiled anyway (`Unable to load binary for`)",
    "",
    SymptomSeverity.WARNING,
    CacheAtFault.UNKNOWN,
    CheckKind.KEYS,
    (
        Cause(
            "The KDB never held these kernels, which is normal.",
            "The user cache takes them, so the next run compiles nothing.",
            "Kernels that no KDB holds are compiled once, and need no remedy.",
        ),
        Cause(
            "The KDB's keys and the library disagree on target features, such as `:xnack-`.",
            "A stored key and a requested one are equal up to the architecture's name in `-mcpu`.",
            "If the keys differ only in target features, regenerate the KDB for this library.",
            in_cache=True,
        ),
    ),
)

SYMPTOMS = (
    Symptom(
        "missing-system-kdb",
        "`Missing system database file: NAME.kdb`, or `database not present`",
        r"Missing system database file|Unable to read system database file:.*\.kdb"
        r"|\[KernDb\] database not present",
        SymptomSeverity.WARNING,
        CacheAtFault.NO,
        CheckKind.POINTER,
        (
            Cause(
                "No system KDB is installed, or none is published for this GPU. Only start-up is "
                "slower.",
                "The file is absent. A tuning `.db` under that name is no substitute.",
                "Nothing needs doing: MIOpen compiles each kernel once. A kernel package for the "
                "GPU, if there is one, saves that time.",
            ),
            Cause(
                "A PyTorch wheel from before ROCm 5.5 holds a MIOpen that reads no KDB from disk.",
                "The warning stays although the file is in place.",
                "If the file is in place, install a newer PyTorch wheel.",
                only_if=r"^(?!.*MIOpen [3-9]\.).*system database file",
            ),
            _LFS_POINTER,
        ),
    ),
    UNUSED_KERNELS,
    Symptom(
        "lfs-pointer",
        "`NAME.kdb.bz2 is not a bzip2 file`",
        r"\.kdb\.bz2\W{0,3}is not a bzip2 file",
        SymptomSeverity.WARNING,
        CacheAtFault.YES,
        CheckKind.NONE,
        (_LFS_POINTER,),
    ),
    Symptom(
        "embedded-database",
        "`open memvfs: unable to open database file`",
        "open memvfs: ",
        SymptomSeverity.ERROR,
        CacheAtFault.NO,
        CheckKind.NONE,
        (
            Cause(
                "A database embedded in the library failed to open. The reason is not known; it "
                "has come and gone with an old wheel on network storage.",
                "`memvfs` means that no file on disk is involved.",
                "Try a newer wheel, or an install on a local disk.",
            ),
        ),
    ),
    Symptom(
        "wal-mode",
        "`SQLite database: unable to open database file`",
        "SQLite database: unable to open database file",
        SymptomSeverity.ERROR,
        CacheAtFault.UNKNOWN,
        CheckKind.JOURNAL,
        (
            Cause(
                "The system KDB is in WAL mode, which needs a folder that the user can write.",
                "`kdbcheck doctor` shows the journal mode and the folder's permissions.",
                "If the KDB is in WAL mode, have its owner run "
                "`sqlite3 NAME.kdb 'PRAGMA journal_mode=delete'`.",
                in_cache=True,
            ),
        ),
    ),
    Symptom(
        "malformed-database",
        "`database disk image is malformed` or `file is not a database`",
        "database disk image is malformed|SQLite database: file is not a database",
        SymptomSeverity.ERROR,
        CacheAtFault.UNKNOWN,
        CheckKind.INTEGRITY,
        (
            Cause(
                "The user's kernel cache is damaged, as has happened when several jobs shared it.",
                "The message has `kern_db.hpp`, or the `.ukdb` fails `PRAGMA integrity_check`.",
                "Delete the damaged `.ukdb`, and give each job its own local "
                "`MIOPEN_CUSTOM_CACHE_DIR`.",
                in_cache=True,
            ),
            Cause(
                "The user's tuning database is damaged.",
                "`PRAGMA integrity_check` fails on the `.udb`.",
                "If the `.udb` is the damaged one, delete it, and give each job its own "
                "`MIOPEN_USER_DB_PATH`.",
            ),
        ),
    ),
    Symptom(
        "tuning-schema",
        "`no such column: mode`",
        r"no such column: mode\b",
        SymptomSeverity.ERROR,
        CacheAtFault.NO,
        CheckKind.NONE,
        (
            Cause(
                "A build with `MIOPEN_USE_SQLITE_PERFDB=ON` gives the batch-norm tuning database "
                "(`.udb`) the wrong schema.",
                "It comes back after `~/.config/miopen` is deleted.",
                "Try a build of MIOpen without `MIOPEN_USE_SQLITE_PERFDB`.",
            ),
        ),
    ),
)
