"""The hook of .pre-commit-hooks.yaml, installed by pre-commit and run by `git commit`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import edit_file, make_history, run_git
from tests.helpers.manual import find_code_blocks, read_page
from tests.helpers.tools import require_module, require_tool
from tests.tools import edits


@pytest.mark.parametrize("python", [sys.executable, "/usr/bin/python3"], ids=["current", "system"])
def test_hook_any_python_rejects_only_breaking_commits(
    python, published, tmp_path, monkeypatch, capfd
):
    """The system's Python is usually too old for kdbcheck, so the hook has to find another."""
    require_module("pre_commit")
    (tmp_path / "python3").symlink_to(Path(require_tool(python)).resolve())
    (tmp_path / f"python3.{sys.version_info.minor}").symlink_to(Path(sys.executable).resolve())
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    directory = make_history(tmp_path / "MIOpen").folder
    (config,) = (
        b for b in find_code_blocks(read_page("guide/ci.md"), "yaml") if b.startswith("repos:")
    )
    config = config.replace("KDBCHECK_URL", str(published))
    (directory / ".pre-commit-config.yaml").write_text(
        config.replace("KDBCHECK_TAG", run_git(published, "rev-parse", "HEAD"))
    )
    subprocess.run([sys.executable, "-m", "pre_commit", "install"], cwd=directory, check=True)
    run_git(directory, "add", "--all")
    run_git(directory, "commit", "--message", "Add the hook")
    assert "Passed" in capfd.readouterr().err

    for path, old, new in edits.SWAP:
        edit_file(directory / path, old, new)
    with pytest.raises(subprocess.CalledProcessError):
        run_git(directory, "commit", "--all", "--message", "Swap two arguments")
    assert "error[arguments-reordered]" in capfd.readouterr().err

    run_git(directory, "checkout", "--", ".")
    run_git(directory, "rm", "--quiet", edits.CONV_KERNEL)
    with pytest.raises(subprocess.CalledProcessError):
        run_git(directory, "commit", "--message", "Delete a kernel that is still launched")
    assert "error[invoker-disagrees-with-kernel]" in capfd.readouterr().err
