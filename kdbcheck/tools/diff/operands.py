"""Classify OLD and NEW as databases, contracts, checkouts, libraries, releases or revisions."""

import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from kdbcheck.check.host.request import HostRequest
from kdbcheck.kdb.store.dvc import find_pointer
from kdbcheck.kdb.store.probe import FileKind, get_validation_error, probe_file
from kdbcheck.model.contract.model import Contract
from kdbcheck.source.repository.git import Repository
from kdbcheck.source.repository.tree import SourceTree, is_miopen_checkout, open_tree
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError

_RELEASE = re.compile(r"(rocm-|therock-)?\d+\.\d+(\.\d+)?")
_CONTRACT_SUFFIXES = (".json", ".xz")
_DATABASE_SUFFIXES = (".kdb", ".ukdb", ".bz2")


@dataclass(frozen=True)
class Operand:
    """One side of a diff."""

    text: str  # as the user specified it
    host: HostRequest | None  # None for a database; empty for the state before the first commit

    def open_source_tree(self) -> SourceTree | None:
        """Open the operand's source tree, or return None if it is not a source."""
        if self.host is None or self.host.source is None:
            return None
        return open_tree(self.host.source, self.host.rev)

    def load_contract(self, cache: Cache) -> Contract:
        # Imported lazily: comparing two revisions does not need it.
        from kdbcheck.check.host.resolve import require_contract

        assert self.host is not None
        if not self.host.given:
            return Contract(kernel_files={})
        return require_contract(self.host, cache)[0]


def parse_operands(old: str, new: str, source: Path | None) -> tuple[Operand, Operand]:
    """Classify `old` and `new` without loading either, so that a mistyped NEW fails fast."""
    first, second = _parse_operand(old, source), _parse_operand(new, source)
    if (first.host is None) != (second.host is None):
        database, other = (old, new) if first.host is None else (new, old)
        raise KdbcheckError(
            f"{database} is a database and {other} is not",
            "Give two of a kind; `kdbcheck scan` checks a database against a source or contract",
        )
    return first, second


def _parse_operand(text: str, source: Path | None) -> Operand:
    if source is not None and _is_revision(text, source):
        return Operand(text, HostRequest(source=source, rev=text))
    path = Path(text)
    if text and _is_library(path):
        return Operand(text, HostRequest(library=path))
    if text and os.path.isdir(path):
        return Operand(text, HostRequest(source=path))
    probed = probe_file(path)
    if not text or (probed.kind is FileKind.MISSING and not find_pointer(path)):
        if _RELEASE.fullmatch(text):
            return Operand(text, HostRequest(rocm=text))
        if _is_revision_in_cwd(text):
            return Operand(text, HostRequest(source=Path(), rev=text))
        raise KdbcheckError(
            f"{text} does not exist",
            "Check the path. To compare revisions, run it in their checkout or add --source DIR",
        )
    name = path.name.lower()
    is_unknown = probed.kind in (FileKind.OTHER, FileKind.OTHERWISE_PACKED)
    is_unknown = is_unknown and not name.endswith(_DATABASE_SUFFIXES)
    is_database = probed.kind in (FileKind.SQLITE, FileKind.BZIP2)
    if is_unknown or (name.endswith(_CONTRACT_SUFFIXES) and not is_database):
        return Operand(text, HostRequest(contract=path))
    if error := get_validation_error(path, probed):
        raise error
    return Operand(text, None)


def _is_library(path: Path) -> bool:
    # Imported lazily: comparing two revisions does not need these.
    from kdbcheck.rocm.installs import find_libraries_in_directory
    from kdbcheck.rocm.library.read import is_shared_library

    if os.path.isdir(path):
        return not is_miopen_checkout(path) and bool(find_libraries_in_directory(path))
    return is_shared_library(path)


def _is_revision(text: str, source: Path) -> bool:
    """Return whether `text` is a revision rather than a path. Raise an error if it is neither."""
    with contextlib.suppress(KdbcheckError) if os.path.exists(text) else contextlib.nullcontext():
        Repository(source).resolve_commit(text)
        return True
    return False


def _is_revision_in_cwd(text: str) -> bool:
    with contextlib.suppress(KdbcheckError):  # Files can be compared with no git installed.
        return Repository(Path()).find_commit(text) is not None
    return False
