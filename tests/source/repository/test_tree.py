import pytest

from kdbcheck.source.repository.git import Repository
from kdbcheck.source.repository.tree import open_tree
from kdbcheck.support.errors import KdbcheckError
from tests.helpers import make_history, run_git


@pytest.fixture
def history(tmp_path):
    return make_history(tmp_path / "repo")


@pytest.fixture
def partial_clone(history, tmp_path):
    run_git(history.folder, "config", "uploadpack.allowFilter", "true")
    run_git(tmp_path, "clone", "--bare", "--filter=blob:none", history.folder.as_uri(), "partial")
    return tmp_path / "partial"


@pytest.mark.parametrize("prefix", ["", "projects/miopen"])
def test_revision_tree_equals_checkout_tree(tmp_path, prefix):
    directory = make_history(tmp_path / "repo", prefix=prefix).folder
    checkout, revision = open_tree(directory), open_tree(directory, "after")
    assert (checkout.prefix, checkout.paths) == (revision.prefix, revision.paths)
    assert list(map(checkout.get_content_id, checkout.paths)) == list(
        map(revision.get_content_id, revision.paths)
    )
    assert dict(checkout.read_texts(checkout.paths)) == dict(revision.read_texts(revision.paths))


def test_partial_clone_fetches_requested_blobs_in_one_batch(history, partial_clone):
    tree = open_tree(partial_clone, "after")
    requested_paths = [path for path in tree.paths if path.startswith("src/kernels/")]
    packs = len(list(partial_clone.glob("objects/pack/*.pack")))
    assert dict(tree.read_texts(requested_paths)) == dict(
        open_tree(history.folder).read_texts(requested_paths)
    )
    assert len(list(partial_clone.glob("objects/pack/*.pack"))) == packs + 1
    assert tree.get_content_id("CMakeLists.txt") in Repository(partial_clone).list_missing_objects(
        history.after
    )


def test_partial_clone_without_remote_raises(history, partial_clone, tmp_path):
    history.folder.rename(tmp_path / "moved")
    with pytest.raises(KdbcheckError, match="partial clone: check that its remote origin"):
        list(open_tree(partial_clone, "after").read_texts(["CMakeLists.txt"]))


@pytest.mark.parametrize(
    ("folder", "revision", "cause"),
    [
        ("nowhere", None, "is not a folder"),
        ("src", None, "is not a MIOpen source tree"),
        (".git", None, "Add --rev"),
        (".", "--all", "unknown revision"),
    ],
)
def test_open_tree_invalid_source_raises(history, folder, revision, cause):
    with pytest.raises(KdbcheckError, match=cause):
        open_tree(history.folder / folder, revision)
