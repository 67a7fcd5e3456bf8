"""Install kdbcheck as users do, and scan with a bundled contract outside the checkout.

`make check-install` runs this. The git URL installs what is committed, the wheel what is on disk.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONTRACTS = "kdbcheck/schemas/contracts/"
MAX_WHEEL_BYTES = 10_000_000


def require(condition: object, failure: str) -> None:
    if not condition:
        sys.exit(f"install check failed: {failure}")


def build_wheel(scratch: Path) -> Path:
    """By way of the source archive, so that a file which that lacks is missed here."""
    command = [sys.executable, "-m", "build", "--outdir", scratch, ROOT]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    (wheel,) = scratch.glob("*.whl")
    return wheel


def newest_bundled_release(wheel: Path) -> str:
    with zipfile.ZipFile(wheel) as archive:
        sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
        require(f"{CONTRACTS}index.json" in sizes, "the wheel has no bundled contracts")
        releases = json.loads(archive.read(f"{CONTRACTS}index.json"))["releases"]
    wanted = {CONTRACTS + release["file"] for release in releases}
    wanted |= {f"kdbcheck/schemas/{path.name}" for path in ROOT.glob("schemas/*.schema.json")}
    wanted.add("kdbcheck/rocm/device/device.c")
    require(wanted <= sizes.keys(), f"the wheel lacks {sorted(wanted - sizes.keys())}")
    wheel_bytes = wheel.stat().st_size
    require(wheel_bytes < MAX_WHEEL_BYTES, f"the wheel takes {wheel_bytes:,} bytes")
    print(f"The wheel takes {wheel_bytes:,} bytes, with {len(releases)} releases")
    return str(releases[-1]["rocm"])


def check(requirement: str, folder: Path, rocm: str) -> None:
    venv.create(folder, with_pip=True)
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["KDBCHECK_CACHE_DIR"] = str(folder / "cache")

    def run(program: str, *arguments: str, status: int = 0) -> str:
        result = subprocess.run(
            [programs / program, *arguments],
            cwd=folder,
            env=environment,
            capture_output=True,
            encoding="utf-8",
        )
        clean = result.returncode == status and "Traceback" not in result.stderr
        require(clean, f"{program} {arguments} exited with {result.returncode}:\n{result.stderr}")
        return result.stdout

    run("python", "-m", "pip", "install", "--quiet", requirement)
    shutil.copyfile(ROOT / "fixtures/kdb/after/gfx942.kdb", folder / "gfx942.kdb")

    # No release has the fixture's kernel files, and only a release's contract can prove that:
    # without one these rows are undecided, and the status is 3.
    scan = ("scan", "gfx942.kdb", "--rocm", rocm)
    summary = json.loads(run("kdbcheck", *scan, "--format", "json", status=1))["files"][0][
        "summary"
    ]
    require(summary["unused"] == summary["rows"] > 0, f"the scan gave {summary}")
    # These need the package's other data: the page's template and the evaluator's headers.
    require("<html" in run("kdbcheck", *scan, "--format", "html", status=1), "no page was written")
    source = shutil.copytree(ROOT / "fixtures/miopen", folder / "miopen")
    run("kdbcheck", "scan", "gfx942.kdb", "--source", str(source))
    print(f"{requirement} scans with the contract of ROCm {rocm}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        wheel = build_wheel(scratch)
        rocm = newest_bundled_release(wheel)
        check(str(wheel), scratch / "from-wheel", rocm)
        check(f"git+{ROOT.as_uri()}", scratch / "from-git", rocm)
