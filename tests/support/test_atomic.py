import pytest

from kdbcheck.support.atomic import open_atomic_output
from kdbcheck.support.errors import KdbcheckError
from tests.helpers.corruption import read_directory
from tests.helpers.processes import posix_only


@pytest.fixture(autouse=True, params=["nameless", "named"])
def _either_kind_of_temporary_file(request, monkeypatch):
    if request.param == "named":
        monkeypatch.delattr("os.O_TMPFILE", raising=False)


def test_atomic_output_keeps_old_file_until_complete(tmp_path):
    (tmp_path / "out").write_bytes(b"old")
    with open_atomic_output(tmp_path / "out") as file:
        file.write(b"new")
        file.flush()
        assert (tmp_path / "out").read_bytes() == b"old"
    assert read_directory(tmp_path) == {"out": b"new"}


def test_atomic_output_interrupted_leaves_no_file(tmp_path):
    with pytest.raises(KeyboardInterrupt), open_atomic_output(tmp_path / "out") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert read_directory(tmp_path) == {}


def test_atomic_output_in_missing_directory_raises(tmp_path):
    with (
        pytest.raises(KdbcheckError, match="cannot write"),
        open_atomic_output(tmp_path / "no" / "out"),
    ):
        pass


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_atomic_output_preserves_mode_of_replaced_file(tmp_path, mode):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    path.chmod(mode)
    with open_atomic_output(path) as file:
        file.write(b"new")
    assert (path.stat().st_mode & 0o777, path.read_bytes()) == (mode, b"new")
