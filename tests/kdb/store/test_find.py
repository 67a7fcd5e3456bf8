import gzip
import lzma
import shutil
from compression import zstd

import pytest

from kdbcheck.kdb.store.find import find_kdbs
from kdbcheck.support.errors import KdbcheckError
from tests.helpers import AFTER_KDB, SOURCE
from tests.helpers.permissions import restrict_permissions
from tests.helpers.processes import posix_only


def test_find_kdbs_directory_returns_sorted_kdbs(tmp_path):
    expected_names = ["a.kdb.bz2", "b.KDB", "v1/c.ukdb"]
    for name in [*expected_names, "b.kdb-wal", "gfx942.db", ".git/d.kdb"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_kdbs(tmp_path) == [tmp_path / name for name in expected_names]


def test_find_kdbs_file_path_returns_itself(tmp_path):
    assert find_kdbs(tmp_path / "any.name") == [tmp_path / "any.name"]


def test_find_kdbs_empty_directory_raises_error(tmp_path):
    with pytest.raises(KdbcheckError, match="holds no"):
        find_kdbs(tmp_path)


@posix_only
def test_find_kdbs_symlink_cycle_is_followed_once(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real/a.kdb").touch()
    (tmp_path / "package").mkdir()
    (tmp_path / "package/db").symlink_to("../real")
    (tmp_path / "real/loop").symlink_to("../package")
    assert find_kdbs(tmp_path / "package") == [tmp_path / "package/db/a.kdb"]


@pytest.fixture
def package(tmp_path, kdbcheck):
    """Return a function that scans a directory with one valid KDB."""
    shutil.copy(AFTER_KDB, tmp_path / "gfx942.kdb")
    return lambda: kdbcheck("scan", tmp_path, "--source", SOURCE)


@posix_only
@pytest.mark.parametrize("name", ["gfx90a.kdb", "db", "rocm-6.2", "db.old"])
def test_scan_directory_with_broken_symlink_exits_2(package, tmp_path, name):
    (tmp_path / "libfoo.so.1").symlink_to("gone")
    assert package().exit_code == 0
    (tmp_path / name).symlink_to("gone")
    result = package()
    assert (result.exit_code, "is a link to gone" in " ".join(result.output.split())) == (2, True)


@pytest.mark.parametrize(("packer", "suffix"), [(gzip, "gz"), (lzma, "xz"), (zstd, "zst")])
def test_scan_directory_with_unsupported_compression_exits_2(package, tmp_path, packer, suffix):
    (tmp_path / f"gfx90a.kdb.{suffix}").write_bytes(packer.compress(AFTER_KDB.read_bytes()))
    result = package()
    assert (result.exit_code, "Unpack it" in " ".join(result.output.split())) == (2, True)


def test_scan_unlistable_subdirectory_exits_2(package, tmp_path):
    (tmp_path / "more").mkdir()
    with restrict_permissions(tmp_path / "more"):
        assert package().exit_code == 2
