"""Run commands inside the Debian root that `MIOPEN_ROOT` names."""

import os
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from pathlib import Path

import pytest

from tests.helpers.files import FIXTURES
from tests.helpers.tools import require_tool

LIBRARY = Path("usr/lib/x86_64-linux-gnu/libMIOpen.so.1")
DRIVER = "/usr/libexec/rocm/libmiopen1-tests/MIOpenDriver"
# A virtual environment's interpreter is a chain of links, which may lead through /usr/local/bin.
KDBCHECK = (os.path.realpath(sys.executable), "-m", "kdbcheck")

# Arguments: the root, the directories to bind-mount, `--`, and the command. The mounts end with the
# process.
_ENTER = """
set -e
root=$1
shift
while [ "$1" != -- ]; do mkdir -p "$root$1"; mount --bind "$1" "$root$1"; shift; done
shift
mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
exec chroot "$root" "$@"
"""


def run_in_root(
    root: Path, *command: object, visible: Iterable[Path] = (), env: Mapping[str, object] = {}
) -> subprocess.CompletedProcess[str]:
    """Run `command` in `root`, with this checkout, this Python and `visible` at their own paths.

    `visible` lists directories. Only `env` is passed on. `KDBCHECK` starts the command line.
    """
    if os.geteuid() != 0:
        pytest.skip("only root can enter MIOPEN_ROOT")
    checkout = FIXTURES.parent
    pythons = {Path(sys.prefix), Path(sys.base_prefix)} - {Path("/usr")}
    variables = {
        "PATH": "/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "PYTHONPATH": f"{checkout}:{sysconfig.get_path('purelib')}",
        # Debian's MIOpen passes `-isystem /usr/include`, which breaks `#include_next`.
        "CCC_OVERRIDE_OPTIONS": "# X-isystem",
        **env,
    }
    inside = ["env", "-i", *(f"{name}={value}" for name, value in variables.items()), *command]
    directories = sorted({checkout, *pythons, *visible})
    enter = [
        require_tool("unshare"),
        "--mount",
        "sh",
        "-c",
        _ENTER,
        "enter",
        root,
        *directories,
        "--",
    ]
    return subprocess.run([*map(str, enter + inside)], capture_output=True, text=True)
