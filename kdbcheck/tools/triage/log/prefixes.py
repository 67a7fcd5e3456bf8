"""Parse the line prefixes that identify the writer in a log shared by ranks or threads."""

import re

_TIME = r"(?:\[?[0-9][0-9T:.,/ +-]{7,34}Z?\]?\s+)?"
_RANK = re.compile(
    rf"""[>`\s]*{_TIME}(?:
        \[[0-9]+,([0-9]+)\]<std(?:err|out)>     # mpirun --tag-output
      | \[(?:rank|default|)\ ?([0-9]{{1,7}})\]  # torchrun, mpiexec -l
      | \(\S+\ pid=([0-9]+)                     # Ray, vLLM
      | ([0-9]{{1,6}}):\s                       # srun --label
      | ([a-z][\w.-]*[0-9][\w.-]*)(?::|\ +\|)\s # pdsh, docker compose
    )""",
    re.VERBOSE | re.ASCII,
)
_THREAD = re.compile(r"(?<![\w:.,-])([0-9]+) $")
_PROCESS_ID = re.compile(r"\[pid: ?([0-9]+)")
_LEVEL = re.compile(
    r"MIOpen(?:\(\w+\))?[^\[]{0,45}: (?:MIOpenDriver )?(Fatal|Error|Warning|Info2?|Trace) \["
)
_MAX_PREFIX_LENGTH = 120


def parse_rank(line: str) -> str:
    """Return the rank label that a launcher prepended to `line`, or an empty string."""
    match = _RANK.match(line, 0, _MAX_PREFIX_LENGTH)
    return match[match.lastindex or 0] if match else ""


def parse_thread_id(line: str) -> str:
    """Return the id that MIOPEN_ENABLE_LOGGING_MPMT prepends to MIOpen's prefix, or "" if none."""
    end = (
        max(
            line.find(" MIOpen(", 0, _MAX_PREFIX_LENGTH),
            line.find(" MIOpen:", 0, _MAX_PREFIX_LENGTH),
        )
        + 1
    )
    match = _THREAD.search(line, max(end - 12, 0), end) if end else None
    return match[1] if match else ""


def parse_log_level(line: str) -> str:
    """Return the level of `line`, or an empty string if MIOpen's logger did not write it."""
    match = _LEVEL.search(line)
    return match[1] if match else ""


def parse_process_id(line: str) -> str:
    """Return the process id in a HIP runtime message, which is also its first thread's id."""
    match = _PROCESS_ID.search(line)
    return match[1] if match else ""
