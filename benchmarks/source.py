"""Time `contract` and `diff` on MIOpen's source, against a baseline that only parses it."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.measure import KDBCHECK, Measurement, TableRow, measure_command, measure_medians
from kdbcheck.source.cpp.frontend.program import list_host_paths
from kdbcheck.source.cpp.frontend.syntax import parse_cpp
from kdbcheck.source.miopen.profile import MIOPEN
from kdbcheck.source.repository.git import Repository
from kdbcheck.source.repository.tree import open_tree

_DATABASE_SUFFIXES = (".bz2", ".db", ".kdb", ".txt.model", ".fdb.txt", ".db.txt")
_AUTHOR = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")
_RATIO_LABEL = "times the parse"


def run_benchmarks(
    git_directory: str, revision: str, round_count: int, directory: Path
) -> Iterator[TableRow]:
    checkout = directory / "miopen"
    _create_checkout(Path(git_directory), revision, checkout)
    baseline = Measurement(sorted(_measure_parsing(checkout) for _ in range(3))[1])
    yield TableRow(f"MIOpen at `{revision}`: the parse", baseline)

    contract = [*KDBCHECK, "contract", "--source", checkout, "-o", directory / "c.json"]
    cold = measure_command(contract, directory / "contract")
    yield TableRow("`contract --source`, cold", cold, baseline, _RATIO_LABEL)
    solver = max(checkout.glob("src/solver/**/*.cpp"), key=lambda path: path.stat().st_size)
    _edit_and_stage(checkout, solver)
    yield TableRow(
        "Again, one solver changed",
        measure_command(contract, directory / "contract"),
        cold,
        "of cold",
    )

    diff = [*KDBCHECK, "diff", "--source", checkout, "--allow-undecided"]
    _create_commit(checkout)
    one_solver = measure_command([*diff, "HEAD^", "HEAD"], directory / "diff")
    yield TableRow(
        "`diff` of a commit that touches one solver, cold", one_solver, baseline, _RATIO_LABEL
    )
    _edit_and_stage(checkout, checkout / "README.md")
    _create_commit(checkout)
    (no_source,) = measure_medians([[*diff, "HEAD^", "HEAD"]], round_count, statuses=(0,))
    yield TableRow("`diff` of a commit that touches no source", no_source, baseline, "of the parse")
    _edit_and_stage(checkout, solver)
    staged = measure_command([*diff, "--staged"], directory / "diff")
    yield TableRow("`diff --staged`, one solver changed, warm", staged, baseline, _RATIO_LABEL)

    _edit_and_stage(checkout, solver, _add_compile_option)
    _create_commit(checkout)
    new_key = measure_command([*diff, "HEAD^", "HEAD"], directory / "launch")
    yield TableRow(
        "`diff` of a commit that changes a launch, cold", new_key, baseline, _RATIO_LABEL
    )
    _edit_and_stage(checkout, solver, _add_compile_option)
    staged = measure_command([*diff, "--staged"], directory / "launch")
    yield TableRow("`diff --staged`, a launch changed, warm", staged, baseline, _RATIO_LABEL)


def _create_checkout(git_directory: Path, revision: str, checkout: Path) -> None:
    """Create a checkout that shares the objects of `git_directory`, which may omit large files."""
    tree = open_tree(git_directory, revision)
    for path, data in tree.read_bytes(
        [p for p in tree.paths if not p.endswith(_DATABASE_SUFFIXES)]
    ):
        if data is not None:
            (checkout / path).parent.mkdir(parents=True, exist_ok=True)
            (checkout / path).write_bytes(data)
    objects = _run_git(
        git_directory, "rev-parse", "--path-format=absolute", "--git-path", "objects"
    )
    _run_git(checkout, "init", "--quiet")
    (checkout / ".git/objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")
    _run_git(checkout, "update-ref", "HEAD", Repository(git_directory).resolve_commit(revision))
    _run_git(checkout, "read-tree", "HEAD")
    _run_git(checkout, "update-index", "-q", "--refresh")


def _prepend_blank_line(code: bytes) -> bytes:
    return b"\n" + code


def _add_compile_option(code: bytes) -> bytes:
    edited, count = re.subn(rb"\.comp_options\s*=", rb'\g<0> " -DBENCHMARK=1 " + ', code)
    if not count:
        raise SystemExit("The largest solver sets no `comp_options`; try another revision.")
    return edited


def _edit_and_stage(
    checkout: Path, path: Path, edit: Callable[[bytes], bytes] = _prepend_blank_line
) -> None:
    path.write_bytes(edit(path.read_bytes() if path.exists() else b""))
    _run_git(checkout, "update-index", "--add", "--", str(path.relative_to(checkout)))


def _create_commit(checkout: Path) -> None:
    tree = _run_git(checkout, "write-tree", "--missing-ok")
    commit = _run_git(checkout, *_AUTHOR, "commit-tree", "-p", "HEAD", "-m", "Edit", tree)
    _run_git(checkout, "update-ref", "HEAD", commit)


def _run_git(directory: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", directory, *arguments], text=True).strip()


def _measure_parsing(checkout: Path) -> float:
    tree = open_tree(checkout)
    texts = [text or "" for _, text in tree.read_texts(list_host_paths(tree, MIOPEN))]
    start = time.perf_counter()
    for text in texts:
        parse_cpp(text)
    return time.perf_counter() - start
