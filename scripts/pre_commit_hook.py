#!/usr/bin/env python3
"""Run `kdbcheck diff --staged` for pre-commit, installing kdbcheck on first use.

pre-commit installs no interpreter, and this script may start on a Python that is too old for
kdbcheck. uv then finds an installed one that is recent enough, or downloads one.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
ENVIRONMENT = REPOSITORY / ".venv-hook"
INSTALL_MARKER = ENVIRONMENT / ".installed"


def get_interpreter(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run_command(*argv: object) -> None:
    subprocess.run([str(argument) for argument in argv], check=True)


def install_requirement(environment: Path, requirement: object) -> None:
    options = ("--quiet", "--disable-pip-version-check")
    run_command(get_interpreter(environment), "-m", "pip", "install", *options, requirement)


def install_kdbcheck() -> None:
    minimum_version = (REPOSITORY / ".python-version").read_text("ascii").strip()
    create_environment = ("-m", "venv", "--clear", ENVIRONMENT)
    if sys.version_info >= tuple(map(int, minimum_version.split("."))):
        run_command(sys.executable, *create_environment)
    else:
        with tempfile.TemporaryDirectory() as directory:
            run_command(sys.executable, "-m", "venv", directory)
            install_requirement(Path(directory), "uv")
            uv_run = ("-m", "uv", "run", "--no-project", "--python", f">={minimum_version}")
            run_command(get_interpreter(Path(directory)), *uv_run, "python", *create_environment)
    install_requirement(ENVIRONMENT, REPOSITORY)
    INSTALL_MARKER.touch()


def main() -> int:
    interpreter = get_interpreter(ENVIRONMENT)
    if not (INSTALL_MARKER.exists() and interpreter.exists()):
        try:
            install_kdbcheck()
        except (OSError, subprocess.CalledProcessError) as error:
            next_step = "Check the network, or put the required Python first on PATH."
            print(f"error: cannot install kdbcheck: {error}\n{next_step}", file=sys.stderr)
            return 2
    # -P keeps the committed repository off the module search path.
    return subprocess.call([interpreter, "-P", "-m", "kdbcheck", "diff", "--staged", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
