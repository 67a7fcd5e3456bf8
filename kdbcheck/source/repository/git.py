"""The git plumbing commands needed to read a revision. None modifies a ref or a file."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from kdbcheck.support.errors import KdbcheckError

# Set inside git hooks, where they would override the directory that the user named.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")

# By default git grows to 120 MB on MIOpen's kernels, and is no faster for it.
_CACHE_LIMIT_OPTIONS = (
    *("-c", "core.deltaBaseCacheLimit=24m"),
    *("-c", "core.packedGitWindowSize=1m", "-c", "core.packedGitLimit=16m"),
)

# Represents the index wherever a revision is accepted. It is not a valid git ref name.
STAGED = ":staged"


class TreeEntry(NamedTuple):
    """The mode and object id of a path in a commit or in the index."""

    mode: str
    id: str

    @property
    def is_link(self) -> bool:
        return self.mode == "120000"

    @property
    def is_submodule(self) -> bool:
        return self.mode == "160000"


@dataclass(frozen=True)
class Repository:
    """A work tree, a directory inside one, or a git directory."""

    folder: Path

    def run_git(
        self,
        *arguments: str,
        input_lines: Sequence[str] = (),
        next_step: str = "Give --source a git checkout or git directory of MIOpen",
        with_index: bool = False,
    ) -> bytes:
        index = self._find_hook_index() if with_index else None
        result = self._run_unchecked(*arguments, input_lines=input_lines, index=index)
        if result.returncode != 0:
            error_lines = result.stderr.decode(errors="replace").strip().splitlines() or [
                "no message"
            ]
            raise KdbcheckError(
                f"git cannot read {self.folder}: {error_lines[0].removeprefix('fatal: ')}",
                next_step,
            )
        return result.stdout

    def resolve_commit(self, revision: str) -> str:
        """Return the full commit id of the user-specified `revision`."""
        if revision != STAGED and (commit_id := self.find_commit(revision)):
            return commit_id
        self.run_git(
            "rev-parse", "--git-dir"
        )  # Raises with git's message if this is not a repository.
        if revision == STAGED:
            return STAGED
        raise KdbcheckError(
            f"unknown revision {revision!r} in {self.folder}",
            "Check its spelling, or fetch it with `git fetch --tags`",
        )

    def find_commit(self, revision: str) -> str | None:
        result = self._run_unchecked(
            "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
        )
        return None if result.returncode else result.stdout.decode().strip()

    def find_merge_base(self, first: str, second: str) -> str:
        result = self._run_unchecked(
            "merge-base", self.resolve_commit(first), self.resolve_commit(second)
        )
        if result.returncode != 0:
            raise KdbcheckError(
                f"{first} and {second} have no commit in common in {self.folder}",
                "In a shallow clone, run `git fetch --unshallow`; or give OLD and NEW",
            )
        return result.stdout.decode().strip()

    def find_work_tree(self) -> Path | None:
        """Return the checkout's root; None for a git directory, or outside any repository."""
        result = self._run_unchecked("rev-parse", "--show-toplevel")
        root = os.fsdecode(result.stdout).removesuffix("\n")
        return Path(root) if root and not result.returncode else None

    def list_modified_files(self, paths: Sequence[str], *, include_staged: bool) -> list[str]:
        """List the files under `paths` that are untracked or differ from the index.

        With `include_staged`, also list those that differ from HEAD.
        """
        listing = self.run_git(
            *("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames"),
            *("--untracked-files=all", "--ignore-submodules", "--", *_make_root_pathspecs(paths)),
            with_index=True,
        )
        entries = map(os.fsdecode, listing.split(b"\0")[:-1])
        return [entry[3:] for entry in entries if include_staged or entry[1] != " "]

    def list_files(self, commit: str, paths: Sequence[str]) -> dict[str, TreeEntry]:
        """Return the entry of each file at or under `paths`, which are relative to the root."""
        if commit == STAGED:
            return self._list_staged_files(paths)
        listing = self.run_git("ls-tree", "-r", "-z", "--full-tree", commit, "--", *paths)
        entries = {}
        for entry in os.fsdecode(listing).split("\0")[:-1]:
            details, path = entry.split("\t", 1)
            mode, _, blob = details.split()
            entries[path] = TreeEntry(mode, blob)
        return entries

    def list_skipped_files(self, paths: Sequence[str]) -> list[str]:
        """List the files under `paths` that a sparse checkout omits.

        All paths are relative to `self.folder`.
        """
        listing = self.run_git("ls-files", "-t", "-z", "--", *paths)
        return [os.fsdecode(entry[2:]) for entry in listing.split(b"\0") if entry[:1] == b"S"]

    def _list_staged_files(self, paths: Sequence[str]) -> dict[str, TreeEntry]:
        listing = self.run_git(
            "ls-files",
            "--stage",
            "-z",
            "--full-name",
            "--",
            *_make_root_pathspecs(paths),
            with_index=True,
        )
        entries = {}
        for entry in map(os.fsdecode, listing.split(b"\0")[:-1]):
            details, path = entry.split("\t", 1)
            mode, blob, stage = details.split()
            if stage != "0":
                raise KdbcheckError(
                    f"{path} has a merge conflict", "Resolve it, and stage it with `git add`"
                )
            entries[path] = TreeEntry(mode, blob)
        return entries

    def _find_hook_index(self) -> str | None:
        """Return the index file that git passes to a hook, if it belongs to this repository.

        `git commit --all` passes one, for example.
        """
        index = os.environ.get("GIT_INDEX_FILE")
        if not index:
            return None
        own_git_directory, current_git_directory = (
            os.fsdecode(
                repository._run_unchecked("rev-parse", "--absolute-git-dir").stdout
            ).removesuffix("\n")
            for repository in (self, Repository(Path()))
        )
        return (
            index
            if own_git_directory in (current_git_directory, os.path.realpath(Path(index).parent))
            else None
        )

    def find_promisor_remote(self) -> str | None:
        """Return the remote from which a partial clone fetches its missing blobs."""
        output = self._run_unchecked(
            "config", "--bool", "--get-regexp", r"^remote\..*\.promisor$"
        ).stdout
        names = re.findall(r"^remote\.(.*)\.promisor true$", os.fsdecode(output), re.MULTILINE)
        return names[0] if names else None

    def list_missing_objects(self, commit: str) -> set[str]:
        """Return the objects of `commit` that are missing locally, without fetching any."""
        staged = commit == STAGED
        tips = ("--indexed-objects",) if staged else ("--no-walk", commit)
        listing = self.run_git("rev-list", "--objects", "--missing=print", *tips, with_index=staged)
        return {line[1:].decode() for line in listing.splitlines() if line.startswith(b"?")}

    def fetch_blobs(self, remote: str, blob_ids: Sequence[str]) -> None:
        """Fetch the blobs `blob_ids` as git's lazy fetch does, but in one request."""
        self.run_git(
            *("-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet", "--no-tags"),
            *("--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none"),
            *("--stdin", "--end-of-options", remote),
            input_lines=blob_ids,
            next_step=f"It is a partial clone: check that its remote {remote} can be reached",
        )

    def read_blobs(self, blob_ids: Sequence[str]) -> Iterator[bytes | None]:
        """Stream the blobs `blob_ids` in order; None for one missing from a partial copy."""
        # Requests go through a file, since a pipe would fill while replies wait.
        with tempfile.TemporaryFile() as requests:
            requests.write("".join(f"{blob}\n" for blob in blob_ids).encode())
            requests.seek(0)
            with subprocess.Popen(
                self._build_command(*_CACHE_LIMIT_OPTIONS, "cat-file", "--batch", "--buffer"),
                stdin=requests,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=_build_environment(),
            ) as process:
                assert process.stdout is not None
                for _ in blob_ids:
                    header = process.stdout.readline().split()
                    if len(header) != 3:
                        yield None
                        continue
                    size = int(header[2])
                    data = process.stdout.read(size)
                    process.stdout.read(1)
                    yield data if len(data) == size else None

    def _build_command(self, *arguments: str) -> list[str]:
        return ["git", "-C", os.fspath(self.folder), *arguments]

    def _run_unchecked(
        self, *arguments: str, input_lines: Sequence[str] = (), index: str | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(
                self._build_command(*arguments),
                input="".join(f"{line}\n" for line in input_lines).encode(),
                capture_output=True,
                env=_build_environment() | ({"GIT_INDEX_FILE": index} if index else {}),
                check=False,
            )
        except OSError as error:
            raise KdbcheckError(
                f"cannot run git: {error.strerror}", "Install git, or give a checkout without --rev"
            ) from error


def _make_root_pathspecs(paths: Sequence[str]) -> list[str]:
    return [f":(top,literal){path}" for path in paths]


def _build_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
