"""Fuzz each target for a fixed time. Corpora, logs and crashing inputs stay under build/fuzz."""

import argparse
import itertools
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz.targets import TARGETS

OUTPUT_DIRECTORY = Path("build/fuzz")
# An input that exceeds these has bypassed the limits in docs/reference/formats.md.
LIMITS = ("-timeout=30", "-rss_limit_mb=2048")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=30, help="for each target")
    parser.add_argument("--jobs", type=int, default=1, help="targets that run at once")
    options = parser.parse_args()
    if min(options.seconds, options.jobs) < 1:
        parser.error("it takes at least one second and one job")
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    names = dict.fromkeys(options.targets or TARGETS)
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(fuzz_target, names, itertools.repeat(options.seconds)))
    sys.exit(0 if all(passed) else 1)


def fuzz_target(name: str, seconds: int) -> bool:
    corpus, log = OUTPUT_DIRECTORY / name, OUTPUT_DIRECTORY / f"{name}.log"
    corpus.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(TARGETS[name].seeds()):
        (corpus / f"seed-{index}").write_bytes(seed)
    flags = [
        *LIMITS,
        "-len_control=0",
        "-max_len=65536",
        f"-max_total_time={seconds}",
        f"-artifact_prefix={OUTPUT_DIRECTORY / name}-",
    ]
    with log.open("wb") as output:
        command = [sys.executable, "-m", "fuzz.engine", name, corpus, *flags]
        status = subprocess.run(command, stdout=output, stderr=output, check=False).returncode
    log_text = log.read_text(errors="replace")
    if status == 0:
        runs, edges = re.findall(r"#([0-9]+)\s+DONE\s+cov: ([0-9]+)", log_text)[-1]
        lines = [f"{name}: no crash in {runs} runs, which reached {edges} edges"]
    else:
        lines = [f"{name}: FAILED; the end of {log}:", *log_text.splitlines()[-30:]]
    print("\n  ".join(lines), flush=True)
    return status == 0


if __name__ == "__main__":
    main()
