"""A progress bar with rate and time left, on a terminal only."""

import os
import sys
import time
from typing import TYPE_CHECKING

from kdbcheck.support.escape import escape_unprintable

if TYPE_CHECKING:
    from rich.progress import Progress

# Most scans finish within this delay, and a bar would only flicker.
DELAY_SECONDS = 0.5


class ProgressBar:
    """A progress bar that is drawn on standard error, and erased when closed."""

    def __init__(self, name: str, unit: str, enabled: bool = True) -> None:
        self._name = name
        self._unit = unit
        on_terminal = sys.stderr is not None and sys.stderr.isatty()
        self.enabled = enabled and on_terminal and os.environ.get("TERM") != "dumb"
        self._started = time.monotonic()
        self._display: Progress | None = None

    def update(self, done: int, total: int | None) -> None:
        elapsed = time.monotonic() - self._started
        if not self.enabled or elapsed <= DELAY_SECONDS:
            return
        rate = f"{done / elapsed:,.0f} {self._unit}/s"
        if self._display is None:
            self._display = _create_display()
            self._display.add_task(
                escape_unprintable(self._name), total=total, completed=done, rate=rate
            )
            self._display.start()
        self._display.update(self._display.task_ids[0], completed=done, rate=rate)

    def close(self) -> None:
        if self._display is not None:
            self._display.stop()
            self._display = None


def _create_display() -> Progress:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[rate]}"),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
