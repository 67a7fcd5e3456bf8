"""The ids of `doctor`'s findings, with problem and remedy, for `explain` and the manual."""

_RENAME_FILE = (
    "Rename the file to `.bad`. MIOpen makes a user cache again; install a system file again."
)
_USE_PRIVATE_DIRECTORY = (
    "Point `MIOPEN_CUSTOM_CACHE_DIR` and `MIOPEN_USER_DB_PATH` at private local folders."
)
_REPAIR_ROWS = "Replace the file by the copy that `kdbcheck rebuild`, or else `prune`, writes."
_REPAIR_FILES = f"{_REPAIR_ROWS} In a file-per-kernel cache, remove those files."

DOCTOR_IDS = {
    "architecture-override": (
        "A variable that overrides the GPU's target is invalid, misses the installed files, or "
        "names another family",
        "Unset it.",
    ),
    "bug-in-miopen": (
        "The host disagrees with a freshly built kernel too",
        "Update MIOpen, or report it. No cache can mend it.",
    ),
    "cache-disabled": ("Every run compiles its kernels again", "Unset `MIOPEN_DISABLE_CACHE`."),
    "cache-shared-by-versions": (
        "Several ROCm versions read one cache, so each can load the others' kernels",
        "Unset `MIOPEN_CUSTOM_CACHE_DIR`, or give each version its own.",
    ),
    "cannot-rebuild": (
        "This machine lacks a compiler, headers or libraries to rebuild a system KDB's bad rows",
        "Install what the note names, or drop the rows with `kdbcheck prune`.",
    ),
    "damaged-database": ("A database is truncated, damaged, still packed, or no KDB", _RENAME_FILE),
    "damaged-tuning-database": (
        "A find-db or perf-db has lines or rows that MIOpen cannot use, or cannot be read at all",
        "Delete those lines, or rename the file. Install a system file again.",
    ),
    "empty-database": (
        "A database has no bytes or no rows. For a user cache with no rows yet, this is a note",
        _RENAME_FILE,
    ),
    "leftover-journal": (
        "A `-journal` file that no process here holds shows that a write was cut off",
        "Stop the jobs. Let SQLite undo the write, or remove a spent journal.",
    ),
    "leftover-wal": (
        "A `-wal` file is held by no process here",
        "Stop the jobs. Let SQLite fold its rows in, or remove an empty one.",
    ),
    "lfs-pointer": (
        "A Git LFS pointer stands in the database's place",
        "Run `git lfs pull` in the checkout, or install the database again.",
    ),
    "network-folder": (
        "The user's databases lie on a network file system, or in a `/tmp` that all users share",
        _USE_PRIVATE_DIRECTORY,
    ),
    "no-gpu": ("No GPU was found", "Name the target with `--arch`, as on a login node."),
    "no-system-find-db": (
        "No find-db is shipped for this GPU, so first runs search",
        "Nothing. Keep the user's find-db between runs, so that each search is made once.",
    ),
    "no-system-perf-db": (
        "No perf-db is shipped for this GPU, so solvers use their default parameters",
        "Nothing, or tune them once with `MIOPEN_FIND_ENFORCE=SEARCH`.",
    ),
    "no-system-kdb": (
        "No system KDB is installed for this GPU, so first runs are slow. Where no package has "
        "one, this is a note",
        "Install AMD's package, link the same release's file into a wheel, unpack a `.bz2`, or "
        "unset `MIOPEN_SYSTEM_DB_PATH`.",
    ),
    "orphaned-cache": (
        "A cache belongs to a MIOpen of which no install was found",
        "Remove it only if no container or other environment uses it.",
    ),
    "stale-rows": ("Cached kernels do not fit the MIOpen that loads them", _REPAIR_FILES),
    "system-kdb-in-wal-mode": (
        "A system KDB is in WAL mode, so it opens only for users who can write its folder",
        "As its owner, set `PRAGMA journal_mode=DELETE`.",
    ),
    "unchecked-rows": (
        "Rows could not be checked: their MIOpen or a launch is unknown, or the file is locked",
        "`kdbcheck scan` gives the reasons. Name the host with `--library` or `--source`.",
    ),
    "unfit-database": (
        "Most rows are never looked up by this version, or are another GPU's",
        _RENAME_FILE,
    ),
    "unknown-solver": (
        "A find-db or perf-db has records of solvers that this MIOpen lacks. Except for the "
        "user's find-db, this is a note",
        "Rename a user's find-db, and MIOpen fills a new one. The others do no harm.",
    ),
    "unlisted-folder": (
        "A folder of an install or a cache cannot be listed, so its files were not checked",
        "Mend the permissions or the link along its path.",
    ),
    "unreadable-database": ("This user may not read a database", "Run `chmod a+r` on it."),
    "unreadable-rows": ("Rows are damaged, and MIOpen fails on them", _REPAIR_FILES),
    "unwritable-database": (
        "MIOpen cannot write one of the user's databases",
        _USE_PRIVATE_DIRECTORY,
    ),
    "unwritable-folder": (
        "MIOpen cannot write the folder of the user's databases",
        _USE_PRIVATE_DIRECTORY,
    ),
    "user-row-hides-system-row": (
        "A stale or damaged row of the user's cache is loaded in place of a good system row",
        _REPAIR_ROWS,
    ),
}
