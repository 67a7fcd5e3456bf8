"""Time `triage` on long logs, against a bare loop over their lines: `python -m benchmarks.log`."""

import argparse
import compileall
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import kdbcheck
from benchmarks.measure import KDBCHECK, TableRow, measure_command, read_cpu_model
from tests.helpers.files import FIXTURES

_LOOP = "import sys\nfor line in open(sys.argv[1], encoding='utf-8'): pass"
_CONVOLUTION = (FIXTURES / "released/493a1bc/inputs/good.log").read_text(encoding="utf-8")
_FAULT = (FIXTURES / "logs/out-of-memory.log").read_text(encoding="utf-8")


def make_progress_line(step: int) -> str:
    return f"Epoch {step // 5000} [{step % 5000}/5000] loss {1 / step:.6f} lr 0.001 812.4 img/s\n"


def make_convolution_lines(step: int) -> str:
    return _CONVOLUTION.replace("-n 128", f"-n {step % 50 + 1}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.log", description=__doc__)
    parser.add_argument("--mib", type=int, default=128, help="the size of the longer logs")
    max_mib = parser.parse_args().mib
    if max_mib < 8:
        parser.error("--mib must be at least 8")
    compileall.compile_dir(Path(kdbcheck.__file__).parent, quiet=1)
    print(f"{read_cpu_model()}.\n\n| Log | Time | Ratio | Peak memory |\n| --- | --- | --- | --- |")
    for name, make_lines, mib in (
        ("a training loop's progress lines", make_progress_line, max_mib),
        ("MIOpen's lines at level 6", make_convolution_lines, max_mib),
        ("the same", make_convolution_lines, max_mib // 8),
    ):
        print(measure_triage(f"{mib} MiB of {name}", make_lines, mib), flush=True)


def measure_triage(name: str, make_lines: Callable[[int], str], mib: int) -> TableRow:
    """Time `triage` on a generated log, whose final fault proves that all of it was read."""
    with tempfile.TemporaryDirectory() as directory:
        log, cache = Path(directory, "run.log"), Path(directory, "cache")
        with log.open("w", encoding="utf-8") as stream:
            size = step = 0
            while size < mib * 2**20:
                step += 1
                size += stream.write(make_lines(step))
            stream.write(_FAULT)
        loop = measure_command([sys.executable, "-c", _LOOP, log], cache)
        triage = measure_command([*KDBCHECK, "triage", log, "--format", "json"], cache)
    if not json.loads(triage.output)["failed"]:
        raise SystemExit(f"the fault at the end of {name} was not found")
    return TableRow(name, triage, loop, "times the loop")


if __name__ == "__main__":
    main()
