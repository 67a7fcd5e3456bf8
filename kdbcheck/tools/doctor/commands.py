"""Build shell commands for repairs. Paths are absolute and quoted, so they run as pasted."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from kdbcheck.kdb.store.probe import get_sidecar_path
from kdbcheck.model.results.status import Status
from kdbcheck.rocm.filesystem import detect_network_filesystem, is_writable_directory
from kdbcheck.rocm.machine import Machine, resolve_path
from kdbcheck.support.escape import format_shell_command, quote_shell_argument

# The sqlite3 program is often not installed, but this Python interpreter always is.
_PRAGMA_SCRIPT = (
    'import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute("PRAGMA {}"); db.close()'
)
_JOURNAL_SUFFIXES = ("-wal", "-shm", "-journal")


def format_command(*argv: object, modified_path: Path) -> str:
    """Quote `argv`, with `sudo` if the user cannot write the directory of `modified_path`."""
    return ("" if is_writable_directory(modified_path.parent) else "sudo ") + format_shell_command(
        argv
    )


def join_commands(*commands: str | None) -> str:
    return " && ".join(command for command in commands if command)


def format_remove_command(*paths: Path) -> str:
    return format_command("rm", "-f", *paths, modified_path=paths[0])


def format_unset_command(variables: Iterable[str]) -> str:
    return format_shell_command(["unset", *variables])


def format_pragma_command(database: Path, statement: str) -> str:
    code = _PRAGMA_SCRIPT.format(statement)
    return format_command(
        sys.executable, "-c", code, database, modified_path=resolve_path(database)
    )


def format_quarantine_command(database: Path) -> str:
    """Return a command that renames `database` and its journal files to `.bad` names.

    A remaining journal file would be replayed into the next database.
    """
    moves = [(database, f"{database}.bad")]
    moves += [
        (journal, f"{database}.bad{journal.name[journal.name.rindex('-') :]}")
        for journal in _list_journal_files(database)
    ]
    return join_commands(
        *(
            format_command("mv", source, destination, modified_path=source)
            for source, destination in moves
        )
    )


def format_rebuild_command(database: Path, host_arguments: Sequence[str]) -> str:
    copy_path = _choose_copy_path(database, "rebuilt")
    argv = ["kdbcheck", "rebuild", database, *host_arguments, "--allow-undecided", "-o", copy_path]
    return join_commands(format_shell_command(argv), _format_replace_command(copy_path, database))


def format_prune_command(database: Path, host_arguments: Sequence[str], is_undecided: bool) -> str:
    copy_path = _choose_copy_path(database, "pruned")
    prune_command = format_shell_command(
        ["kdbcheck", "prune", database, *host_arguments, "-o", copy_path]
    )
    return join_commands(
        # Without a host, `prune` still drops corrupt rows, and exits with the undecided status.
        f"{{ {prune_command} || test $? -eq {Status.UNDECIDED.value}; }}"
        if is_undecided
        else prune_command,
        _format_replace_command(copy_path, database),
    )


def _choose_copy_path(database: Path, suffix: str) -> str:
    target = resolve_path(database)
    return (
        f"{target}.{suffix}"
        if is_writable_directory(target.parent)
        else f"./{target.name}.{suffix}"
    )


def _format_replace_command(copy_path: str, database: Path) -> str:
    """Return a command that replaces `database` with `copy_path`, preserving a symlink to it."""
    target = resolve_path(database)
    is_writable, journals = is_writable_directory(target.parent), _list_journal_files(target)
    return join_commands(
        format_remove_command(*journals) if journals else None,
        format_command("mv", "-f", copy_path, target, modified_path=target)
        if is_writable
        else format_command("install", "-m", "644", copy_path, target, modified_path=target),
        None if is_writable else format_shell_command(["rm", copy_path]),
    )


def format_relocate_command(machine: Machine, variable: str, name_suffix: str) -> str:
    """Return a command that points MIOpen's `variable` at a private directory on a local disk."""
    candidates = (machine.temporary_folder, machine.root / "var/tmp", machine.root / "dev/shm")
    usable = (
        path
        for path in candidates
        if os.path.isdir(path)
        and is_writable_directory(path)
        and not detect_network_filesystem(machine, path)
    )
    user = machine.get_variable("USER") or machine.get_variable("USERNAME") or machine.home.name
    name = "miopen-" + re.sub(r"[^A-Za-z0-9_.-]", "_", f"{user}-{name_suffix}")
    directory = Path(os.path.abspath(next(usable, machine.root / "tmp"))) / name
    return join_commands(
        format_shell_command(["mkdir", "-p", "-m", "700", directory]),
        # The owner of a cache controls the code that runs, and any user can create this directory
        # first.
        format_shell_command(["test", "-O", directory]),
        f"export {variable}={quote_shell_argument(str(directory))}",
    )


def _list_journal_files(database: Path) -> list[Path]:
    return [
        journal
        for suffix in _JOURNAL_SUFFIXES
        if os.path.lexists(journal := get_sidecar_path(database, suffix))
    ]
