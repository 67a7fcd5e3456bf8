"""The commits between two revisions that can change a contract."""

from dataclasses import dataclass

from kdbcheck.source.repository.git import Repository
from kdbcheck.source.repository.tree import PATHS_READ
from kdbcheck.support.errors import KdbcheckError

_COMMIT_FORMAT = "--format=%H%x00%as%x00%an%x00%s"


@dataclass(frozen=True)
class Commit:
    """A git commit, as reports name it."""

    id: str
    date: str
    author: str
    subject: str

    @property
    def short(self) -> str:
        return self.id[:9]


def read_commit(repository: Repository, revision: str) -> Commit:
    return _run_rev_list(repository, "--no-walk", repository.resolve_commit(revision), "--")[0]


def list_commits_between(repository: Repository, first: Commit, last: Commit) -> list[Commit]:
    """Return the commits after `first` in the first-parent history of `last`, oldest first.

    Commits that change nothing in `PATHS_READ` are omitted: each has its parent's contract.
    """
    revision_range = f"{first.id}..{last.id}"
    descendants = set(
        repository.run_git("rev-list", "--ancestry-path", revision_range, "--").decode().split()
    )
    if not descendants:
        raise KdbcheckError(
            f"{first.short} is not an earlier commit in the history of {last.short}",
            "Give the older revision first. In a shallow clone, run `git fetch --unshallow`",
        )
    paths = [f":(top){path}" for path in PATHS_READ]
    relevant_commits = _run_rev_list(
        repository, "--first-parent", "--reverse", revision_range, "--", *paths
    )
    commits = [commit for commit in relevant_commits if commit.id in descendants]
    # When `first` is on a merged branch, the merge differs from it by more than its own change.
    first_parent_ids = (
        repository.run_git("rev-list", "--first-parent", "--reverse", revision_range, "--")
        .decode()
        .split()
    )
    merge = next(commit_id for commit_id in first_parent_ids if commit_id in descendants)
    if repository.resolve_commit(f"{merge}^") != first.id and all(
        commit.id != merge for commit in commits
    ):
        commits.insert(0, read_commit(repository, merge))
    return commits


def _run_rev_list(repository: Repository, *arguments: str) -> list[Commit]:
    """List commits with `rev-list`, which ignores the user's `git log` settings."""
    listing = repository.run_git("rev-list", "--encoding=UTF-8", _COMMIT_FORMAT, *arguments)
    lines = listing.decode(errors="replace").split("\n")
    return [Commit(*line.split("\0", 3)) for line in lines if "\0" in line]
