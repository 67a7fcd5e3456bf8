"""List the files of a checkout or a commit, following symlinks.

A directory that cannot be listed is an error. If skipped, it would count as deleted, and deleting
kernels is not a breaking change.
"""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from kdbcheck.source.repository.git import Repository
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.textfile import read_small_text

BROKEN_LINK = "0" * 40  # sentinel blob id
_FILE_NAME = re.compile(r".*\.[A-Za-z]\w*")
_EDITOR_LOCK = ".#"  # prefix of an Emacs lock file, which is a broken symlink
_MAX_LINK_DEPTH = 8


def iter_disk_files(
    root: Path, path: str, ancestors: frozenset[str] = frozenset()
) -> Iterator[str]:
    """Yield the files at or under `path`. `ancestors` has the directories traversed so far."""
    full_path = root / path
    try:
        with os.scandir(full_path) as listing:
            entries = [
                (entry.name, entry.is_file(follow_symlinks=False))
                for entry in listing
                if not entry.name.startswith(_EDITOR_LOCK)
            ]
    except NotADirectoryError:
        if os.path.lexists(full_path):
            yield path
        return
    except OSError as error:
        if os.path.islink(full_path) and not os.path.exists(full_path):
            _require_file_name(str(full_path), os.readlink(full_path))
            yield path
        elif not isinstance(error, FileNotFoundError):
            raise KdbcheckError(
                f"cannot list the source folder {full_path}: {error.strerror}",
                "Check its permissions, or read a commit with --rev",
            ) from error
        return
    if (real_path := os.path.realpath(full_path)) in ancestors:
        return
    for name, is_file in entries:
        child = f"{path}/{name}"
        yield from [child] if is_file else iter_disk_files(root, child, ancestors | {real_path})


def list_commit_files(
    repository: Repository, commit: str, paths: Sequence[str], depth: int = 0
) -> dict[str, str]:
    """Return the blob id of each file at or under `paths`, as a checkout would show them."""
    entries = repository.list_files(commit, paths)
    links = {path: entry for path, entry in entries.items() if entry.is_link}
    if submodule := next((path for path, entry in entries.items() if entry.is_submodule), None):
        raise KdbcheckError(
            f"the source folder {submodule} is a submodule, whose files the commit does not hold",
            "Check the commit out with its submodules, and give that folder without --rev",
        )
    blob_ids = {path: entry.id for path, entry in entries.items() if path not in links}
    texts = repository.read_blobs([entry.id for entry in links.values()]) if links else ()
    for link, text in zip(links, list(texts), strict=True):
        link_text = os.fsdecode(text or b"")
        target = posixpath.normpath(posixpath.join(posixpath.dirname(link), link_text))
        if target == "." or (text and link.startswith(f"{target}/")):
            continue  # The link points to one of its own ancestors.
        target_ids = {target: blob_ids[target]} if target in blob_ids else {}
        is_inside = text and not f"{target}/".startswith(("/", "../"))
        if is_inside and not target_ids and depth < _MAX_LINK_DEPTH:
            target_ids = list_commit_files(repository, commit, [target], depth + 1)
        if not target_ids:
            _require_file_name(link, link_text)
            target_ids = {target: BROKEN_LINK}
        blob_ids.update(
            (link + path.removeprefix(target), blob) for path, blob in target_ids.items()
        )
    return blob_ids


def find_sparse_checkout_root(directory: Path) -> Path | None:
    """Return the root of the checkout that contains `directory`, if it may be sparse.

    Other checkouts are read without git.
    """
    for root in (directory.resolve(), *directory.resolve().parents):
        if os.path.lexists(git_path := root / ".git"):
            linked_git_directory = read_small_text(git_path).removeprefix("gitdir:").strip()
            patterns = root / (linked_git_directory or ".git") / "info/sparse-checkout"
            return root if os.path.exists(patterns) else None
    return None


def _require_file_name(link: str, target: str) -> None:
    """Reject a broken link that may refer to a directory.

    A broken link to a file matters only if the file is read.
    """
    if not _FILE_NAME.fullmatch(os.path.basename(link)):
        raise KdbcheckError(
            f"the source folder {link} is a link to {target}, which cannot be read",
            "Mend or remove the link",
        )
