"""Check whether this machine can rebuild rows. The compiler is located but never run."""

from collections.abc import Iterator

from kdbcheck.kdb.store.keys import split_object_name
from kdbcheck.model.results.finding import Severity, Verdict
from kdbcheck.rocm.compiler.failures import find_missing_component
from kdbcheck.rocm.compiler.model import BuildFailure, detect_language
from kdbcheck.rocm.compiler.selection import AnyToolchain, list_toolchains
from kdbcheck.rocm.library.linkage import uses_comgr
from kdbcheck.rocm.model import CacheKind, Install
from kdbcheck.tools.doctor.model import DatabaseFile, DoctorFinding, Inventory


def check(inventory: Inventory) -> Iterator[DoctorFinding]:
    for database in inventory.databases:
        # A user cache is repopulated automatically, but a pruned system KDB slows every user's
        # first run.
        if database.kind is CacheKind.SYSTEM and (
            failure := find_missing_requirement(inventory, database)
        ):
            message = f"The bad rows of {database.path} can be dropped, but not rebuilt: {failure}"
            yield DoctorFinding("cannot-rebuild", Severity.NOTE, message, path=database.path)


def find_default_toolchain(
    inventory: Inventory, installs: tuple[Install, ...]
) -> AnyToolchain | None:
    """Return the toolchain that `rebuild` would try first for the first of `installs`."""
    prefix, library = (installs[0].core, installs[0].library) if installs else (None, None)
    with_comgr = library is None or uses_comgr(library)
    toolchains = list_toolchains(
        inventory.machine, prefix=prefix, library=library, uses_comgr=with_comgr
    )
    return next(iter(toolchains), None)


def find_missing_requirement(inventory: Inventory, database: DatabaseFile) -> BuildFailure | None:
    """Return what this machine is missing to rebuild the broken rows of `database`.

    Return None if nothing is missing, or if the host has no sources to compile.
    """
    if database.result is None or not database.result.can_rebuild:
        return None
    broken_rows = (
        row for row in database.result.rows if row.verdict in (Verdict.STALE, Verdict.UNREADABLE)
    )
    languages = dict.fromkeys(
        detect_language(split_object_name(row.kernel_file)[0]) for row in broken_rows
    )
    toolchain = find_default_toolchain(inventory, database.folder.installs) if languages else None
    return next(
        filter(None, (find_missing_component(toolchain, language) for language in languages)), None
    )
