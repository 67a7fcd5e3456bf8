import os
import shutil
import subprocess
import sys

import pytest

from tests.helpers import AFTER_KDB, SOURCE
from tests.helpers.files import ROOT
from tests.helpers.processes import posix_only, start_cli, wait_for_exit

PACKAGE = ROOT / "kdbcheck"
GROUPS = sorted(path.parent.name for path in PACKAGE.glob("*/__init__.py"))


def compute_fingerprint(directory):
    program = "from kdbcheck.support.cache import compute_code_fingerprint as f; print(f())"
    return subprocess.check_output([sys.executable, "-B", "-c", program], cwd=directory)


@pytest.fixture
def package(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(PACKAGE, tmp_path / "kdbcheck", ignore=ignore)


def test_fingerprint_covers_every_subpackage(package):
    edited = ["api.py", *(f"{group}/__init__.py" for group in GROUPS), next(package.rglob("*.hpp"))]
    seen = {compute_fingerprint(package.parent)}
    for name in edited:
        with (package / name).open("a") as file:
            file.write("\n")
        seen.add(compute_fingerprint(package.parent))
    assert len(seen) == len(edited) + 1


def test_fingerprint_is_independent_of_package_path(package):
    assert compute_fingerprint(package.parent) == compute_fingerprint(ROOT)


@posix_only
@pytest.mark.parametrize("home", [{}, {"HOME": "/dev/null"}])
def test_scan_without_home_directory_succeeds(tmp_path, home):
    # As in a container that runs under a user id of its own: no entry in the password file.
    nobody = "import pwd; pwd.getpwuid = lambda uid: {}[uid]"
    bare = {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT), **home}
    scan = ("scan", AFTER_KDB, "--source", SOURCE)
    assert wait_for_exit(start_cli(*scan, prelude=nobody, env=bare, cwd=tmp_path))[0] == 0
    assert not list(tmp_path.iterdir())
