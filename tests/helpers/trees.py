"""Editable copies of the fixture source, and git repositories that contain them."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.helpers.files import PATCH, SOURCE

_IDENTITY = {"NAME": "Fixture", "EMAIL": "fixture@example.com", "DATE": "2024-01-01T00:00:00Z"}


@dataclass(frozen=True)
class History:
    folder: Path
    before: str
    after: str


def run_git(directory: Path, *arguments: object) -> str:
    """Run git, isolated from the user's settings and from any repository above `directory`."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CEILING_DIRECTORIES": str(directory.resolve().parent),
    }
    for role in ("AUTHOR", "COMMITTER"):
        environment |= {f"GIT_{role}_{part}": value for part, value in _IDENTITY.items()}
    command = ["git", *map(str, arguments)]
    return subprocess.check_output(command, cwd=directory, env=environment, text=True).strip()


def copy_source(directory: Path, before: bool = False) -> Path:
    """Copy the fixture source; with `before`, as it was without alpha and beta."""
    shutil.copytree(SOURCE, directory, dirs_exist_ok=True)
    if before:
        run_git(directory, "apply", "--reverse", PATCH)
    return directory


def edit_file(path: Path, old: str, new: str) -> None:
    """Replace every `old`. An edit that changes nothing would let its test pass for no reason."""
    text = path.read_text(encoding="utf-8")
    if old not in text:
        raise ValueError(f"{path} does not hold {old!r}")
    path.write_text(text.replace(old, new), encoding="utf-8", newline="\n")


def commit_all(directory: Path, subject: str) -> str:
    """Commit all of `directory`, initializing a repository if needed, and return the commit id."""
    if not (directory / ".git").exists():
        run_git(directory, "init", "--quiet", "--initial-branch=main")
    run_git(directory, "add", "--all")
    run_git(directory, "commit", "--quiet", "--allow-empty", "--message", subject)
    return run_git(directory, "rev-parse", "HEAD")


def make_history(directory: Path, prefix: str = "") -> History:
    """Create two commits, tagged `before` and `after`.

    A `prefix` of `projects/miopen` makes a monorepo.
    """
    commits = []
    for tag, subject in (("before", "Add the solvers"), ("after", "Add alpha and beta")):
        copy_source(directory / prefix, before=tag == "before")
        commits.append(commit_all(directory, subject))
        run_git(directory, "tag", tag)
    return History(directory, *commits)
