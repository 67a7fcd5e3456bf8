"""Measure the time and memory of a command, including its child processes."""

import contextlib
import os
import platform
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

KDBCHECK = (sys.executable, "-m", "kdbcheck")
_SAMPLE_INTERVAL_SECONDS = 0.1


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int = 0  # the sum of resident sizes, which counts shared pages in every process
    output: bytes = b""


@dataclass(frozen=True)
class TableRow:
    """A row of the results table: a measurement, and its ratio to a baseline."""

    measure: str
    run: Measurement
    baseline: Measurement | None = None
    words: str = ""  # the text after the ratio
    is_speedup: bool = False

    def __str__(self) -> str:
        ratio = ""
        if self.baseline:
            times = self.run.seconds / self.baseline.seconds
            ratio = f"{1 / times if self.is_speedup else times:.2f} {self.words}"
        memory = f"{self.run.peak_bytes / 1e6:.0f} MB" if self.run.peak_bytes else ""
        return f"| {self.measure} | {self.run.seconds:,.2f} s | {ratio} | {memory} |"


def measure_command(
    command: Sequence[object], cache: Path, expected_status: int = 0
) -> Measurement:
    environment = {**os.environ, "KDBCHECK_CACHE_DIR": str(cache)}
    samples = [0]
    finished = threading.Event()

    def record_memory_samples() -> None:
        known_pids, process_tree = [], []
        while not finished.wait(_SAMPLE_INTERVAL_SECONDS):
            with contextlib.suppress(psutil.Error):
                # Finding the children at every sample would take 4% of a core from the command.
                if (pids := psutil.pids()) != known_pids:
                    known_pids, process_tree = pids, [process, *process.children(recursive=True)]
                samples.append(sum(member.memory_info().rss for member in process_tree))

    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start_time = time.perf_counter()
        process = psutil.Popen(
            list(map(str, command)), stdout=output, stderr=errors, env=environment
        )
        threading.Thread(target=record_memory_samples, daemon=True).start()
        status = process.wait()
        seconds = time.perf_counter() - start_time
        finished.set()
        output.seek(0)
        errors.seek(0)
        if status != expected_status:  # Work may have been skipped.
            message = (errors.read() + output.read())[:2000].decode(errors="replace")
            raise SystemExit(f"{' '.join(map(str, command))} exited with {status}:\n{message}")
        return Measurement(seconds, max(samples), output.read())


def measure_medians(
    commands: Sequence[Sequence[object]], round_count: int, statuses: Sequence[int]
) -> list[Measurement]:
    """Return the median measurement of each of the short `commands`, always with a cold cache.

    The commands are interleaved, so that transient load slows them equally.
    """
    runs: list[list[Measurement]] = [[] for _ in commands]
    for _ in range(round_count):
        for command, status, samples in zip(commands, statuses, runs, strict=True):
            with tempfile.TemporaryDirectory() as cache:
                samples.append(measure_command(command, Path(cache), status))
    return [
        replace(
            sorted(samples, key=lambda sample: sample.seconds)[round_count // 2],
            peak_bytes=max(sample.peak_bytes for sample in samples),
        )
        for samples in runs
    ]


def read_cpu_model() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(models, platform.machine())


def print_progress(message: str) -> None:
    print(f"{message}.", file=sys.stderr)
