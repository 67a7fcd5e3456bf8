"""Track unfinished oneDNN primitives. oneDNN prints `exec` only after a primitive finishes."""

from kdbcheck.support.bounded_dict import BoundedDict
from kdbcheck.tools.triage.log.events import PrimitiveStage, PrimitiveStep
from kdbcheck.tools.triage.log.state import LogEntry

_MAX_UNFINISHED = 256


def is_incidental(step: PrimitiveStep) -> bool:
    """Return whether a framework creates this primitive implicitly, around the requested one."""
    return step.primitive.kind in ("reorder", "zero_pad")


class PrimitiveTracker:
    """The primitives that one process created, and the last that it ran."""

    def __init__(self) -> None:
        self._created: BoundedDict[str, LogEntry[PrimitiveStep]] = BoundedDict(_MAX_UNFINISHED)
        self._dispatched: LogEntry[PrimitiveStep] | None = None
        self.last_finished: LogEntry[PrimitiveStep] | None = None

    def record_step(self, line: int, step: PrimitiveStep) -> None:
        entry = LogEntry(line, step)
        if step.stage is PrimitiveStage.DISPATCHED:
            if not is_incidental(step):
                self._dispatched = entry
            return
        if not is_incidental(step):
            self._dispatched = None  # An implementation was found, or the caller abandoned it.
        if step.stage is PrimitiveStage.CREATED:
            self._created.put(str(step.primitive), entry)
            return
        self._created.pop(str(step.primitive), None)
        last_finished = self.last_finished
        if not is_incidental(step) or last_finished is None or is_incidental(last_finished.value):
            self.last_finished = entry

    def list_unfinished(self) -> tuple[LogEntry[PrimitiveStep], ...]:
        """Return the primitives that never ran.

        The most likely to have failed is last: the newest one that is not just a reorder.
        """
        last_finished_line = self.last_finished.line if self.last_finished else 0
        steps = [*self._created.values(), *filter(None, [self._dispatched])]
        return tuple(
            sorted(
                steps,
                key=lambda entry: (
                    entry.line > last_finished_line,
                    not is_incidental(entry.value),
                    entry.line,
                ),
            )
        )
