"""No inaccessible part of a source is treated as deleted."""

import os
import shutil

import pytest

from kdbcheck.source.repository.tree import open_tree
from kdbcheck.support.errors import KdbcheckError
from tests.helpers import BEFORE_KDB, make_history, run_git
from tests.helpers.permissions import restrict_permissions
from tests.helpers.processes import posix_only, start_cli, wait_for_exit
from tests.helpers.trees import commit_all

pytestmark = posix_only


@pytest.fixture
def folder(tmp_path):
    return make_history(tmp_path / "repo").folder


def read_tree_contents(directory, revision=None):
    tree = open_tree(directory, revision)
    return {
        path: (text, text and tree.get_content_id(path))
        for path, text in tree.read_texts(tree.paths)
    }


@pytest.mark.parametrize("closed", ["src", "src/solver", "src/conv/invokers", "include"])
def test_unlistable_directory_is_rejected(kdbcheck, folder, closed):
    with restrict_permissions(folder / closed):
        result = kdbcheck("scan", BEFORE_KDB, "--source", folder)
    assert result.exit_code == 2
    assert f"cannot list the source folder {folder / closed}" in result.stderr


@pytest.mark.parametrize(
    "closed", ["src/kernels/direct_conv.cpp", "src/solver/conv_direct.cpp", "src/CMakeLists.txt"]
)
def test_unreadable_file_is_rejected(kdbcheck, folder, tmp_path, closed):
    copy = shutil.copytree(folder, tmp_path / "copy")
    with restrict_permissions(copy / closed):
        result = kdbcheck("diff", folder, copy)
    assert (result.exit_code, f"{closed}: Permission denied" in result.stderr) == (2, True)


@pytest.mark.parametrize("moved", ["src", "src/solver", "src/kernels/transpose.cpp"])
def test_symlinks_are_followed_in_checkout_and_commit(folder, moved):
    before = read_tree_contents(folder)
    (folder / moved).rename(folder / "moved")
    (folder / moved).symlink_to(os.path.relpath(folder / "moved", (folder / moved).parent))
    (folder / "include/miopen/again").symlink_to("..")
    assert (
        read_tree_contents(folder)
        == read_tree_contents(folder, commit_all(folder, "Link"))
        == before
    )


@pytest.mark.parametrize("target", ["nowhere", "/nowhere", "../../../outside", "more"])
def test_broken_symlink_to_possible_directory_is_rejected(folder, target):
    (folder / "src/more").symlink_to(target)
    for revision in (None, commit_all(folder, "Link")):
        with pytest.raises(KdbcheckError, match="src/more is a link"):
            open_tree(folder, revision)


def test_broken_symlink_to_file_raises_only_if_read(kdbcheck, folder):
    (folder / "src/.#lock.cpp").symlink_to("user@host.1")
    (folder / "src/kernels/gfx942.kdb").symlink_to("nowhere")
    assert kdbcheck("contract", "--source", folder).exit_code == 0
    (folder / "src/more.cpp").symlink_to("nowhere.cpp")
    for revision in (None, commit_all(folder, "Link")):
        with pytest.raises(KdbcheckError, match=r"cannot read the source file .*src/more\.cpp"):
            list(open_tree(folder, revision).read_texts(["src/more.cpp"]))


def test_submodule_in_commit_is_rejected(folder):
    run_git(folder, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},src/more")
    run_git(folder, "commit", "--message", "Add a submodule")
    with pytest.raises(KdbcheckError, match="src/more is a submodule"):
        open_tree(folder, "HEAD")


@pytest.mark.parametrize(("prefix", "given"), [("", ""), *(("projects/miopen/", g) for g in "+.")])
def test_files_omitted_by_sparse_checkout_are_read_from_git(tmp_path, prefix, given):
    top = make_history(tmp_path / "repo", prefix=prefix).folder
    directory = top / prefix if given == "+" else top
    full_contents = read_tree_contents(directory)
    run_git(top, "sparse-checkout", "set", f"{prefix}src/kernels", f"{prefix}src/include")
    assert not (top / prefix / "src/solver").exists()
    assert read_tree_contents(directory) == full_contents
    (top / prefix / "src/kernels/transpose.cpp").unlink()
    assert full_contents.keys() - read_tree_contents(directory).keys() == {
        "src/kernels/transpose.cpp"
    }


@pytest.mark.parametrize("name", ["src/solver/conv_direct.cpp", "src/kernels/direct_conv.cpp"])
def test_fifo_is_rejected_as_unreadable_file(folder, tmp_path, name):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / name).unlink()
    os.mkfifo(copy / name)
    status, _, errors = wait_for_exit(start_cli("diff", folder, copy))
    assert (status, "not a regular file" in errors) == (2, True)
