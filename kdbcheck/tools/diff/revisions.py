"""Diff operands from git: a range such as `A...B`, or HEAD and the index."""

from collections.abc import Iterator
from pathlib import Path

from kdbcheck.check.host.request import HostRequest
from kdbcheck.model.kdb_name import SUFFIXES
from kdbcheck.source.repository.git import STAGED, Repository
from kdbcheck.source.repository.tree import PATHS_READ, SourceTree
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.text_format import format_list
from kdbcheck.tools.diff.operands import Operand, parse_operands

_USAGE = "Give OLD and NEW, or a range such as develop...HEAD, or --staged"
# The databases and tuning models that are stored among the kernel sources.
_IGNORED_SUFFIXES = (*SUFFIXES, ".bz2", ".db", ".db.txt", ".fdb.txt", ".model", ".dvc")


def choose_operands(
    old: str | None, new: str | None, source: Path | None, staged: bool
) -> tuple[Operand, Operand]:
    if staged:
        if new is not None:
            raise KdbcheckError("--staged is NEW, and another is given", "Give OLD at most")
        return _make_staged_operands(old, source or _require_current_checkout("--staged"))
    if old is None:
        raise KdbcheckError("there is nothing to compare", _USAGE)
    if new is not None:
        return parse_operands(old, new, source)
    if ".." not in old or Path(old).exists():
        raise KdbcheckError(f"there is nothing to compare {old} with", _USAGE)
    return _parse_range(old, source or _require_current_checkout(old))


def _require_current_checkout(needed_by: str) -> Path:
    if Repository(Path()).find_work_tree() is None:
        raise KdbcheckError(
            f"{needed_by} needs a git checkout, and the current folder is in none",
            "Run it inside MIOpen's checkout, or add --source DIR",
        )
    return Path()


def _make_staged_operands(old: str | None, source: Path) -> tuple[Operand, Operand]:
    repository = Repository(source)
    repository.resolve_commit(STAGED)
    if repository.find_work_tree() is None:
        raise KdbcheckError(
            f"{source} is a git directory, where nothing is staged", "Give --source a checkout"
        )
    index = Operand("the index", HostRequest(source=source, rev=STAGED))
    if old is None and repository.find_commit("HEAD") is None:
        return Operand("no commit", HostRequest()), index
    revision = "HEAD" if old is None else old
    return Operand(
        revision, HostRequest(source=source, rev=repository.resolve_commit(revision))
    ), index


def _parse_range(text: str, source: Path) -> tuple[Operand, Operand]:
    """Parse a range as `git diff` does: with three dots, OLD is the merge base."""
    dots = "..." if "..." in text else ".."
    first, second = (revision or "HEAD" for revision in text.split(dots, 1))
    repository = Repository(source)
    base, tip = repository.resolve_commit(first), repository.resolve_commit(second)
    if dots == "...":
        base = repository.find_merge_base(first, second)
        first = base[:9]
    return (
        Operand(first, HostRequest(source=source, rev=base)),
        Operand(second, HostRequest(source=source, rev=tip)),
    )


def has_same_source_files(old: SourceTree, new: SourceTree) -> bool:
    """Return whether git's object ids show that `old` and `new` are equal in every file read."""
    listings = (
        {
            path: tree.get_content_id(path)
            for path in tree.paths
            if not path.endswith(_IGNORED_SUFFIXES)
        }
        for tree in (old, new)
    )
    return old.lists_ids and new.lists_ids and next(listings) == next(listings)


def describe_excluded_edits(new: Operand) -> Iterator[str]:
    """Yield a note if `new` is the checkout's HEAD or index, and the work tree has more edits."""
    if new.host is None or new.host.source is None or new.host.rev is None:
        return
    repository, staged = Repository(new.host.source), new.host.rev == STAGED
    if repository.find_work_tree() is None:
        return
    if not staged and repository.resolve_commit(new.host.rev) != repository.find_commit("HEAD"):
        return
    edited = repository.list_modified_files(PATHS_READ, include_staged=not staged)
    if files := [path for path in edited if not path.lower().endswith(SUFFIXES)]:
        kind, next_step = (
            ("Unstaged", "stage them")
            if staged
            else ("Uncommitted", "give the checkout's folder as NEW, or use --staged")
        )
        yield f"{kind} edits to {format_list(files, 3)} are left out. To compare them, {next_step}."
