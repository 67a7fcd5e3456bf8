"""Extract log text that is embedded in JSON: log collector records and notebooks."""

import json
import re
from collections.abc import Iterator
from typing import Any

_MESSAGE_KEYS = ("log", "message", "MESSAGE", "msg", "textPayload")
_RECORD = re.compile(r"""(?:[^{"]{0,80} )?(\[?\s*\{\s*".*[}\]]),?\s*$""")
_MEMBER = re.compile(r'\s*(?:"\w+": ?)?(".*"),?\s*$')  # a line of indented JSON
_ESCAPED_NEWLINE = re.compile(r"(?:\\r)?\\n")


def unwrap_record(line: str) -> str:
    """Return the log text that `line` contains, which may span several lines."""
    if '"' in line and (match := _RECORD.match(line) or _MEMBER.match(line)):
        try:
            return "\n".join(_iterate_strings(json.loads(match[1])))
        except ValueError, RecursionError:
            pass
    if line.startswith('{"') or "\\nMIOpen" in line:  # A truncated record, or a quoted string.
        return _ESCAPED_NEWLINE.sub("\n", line).replace('\\"', '"')
    return line


def _iterate_strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        items = value
        if isinstance(value, dict):  # The message comes first, then such fields as a traceback.
            items = [
                value[name] for name in sorted(value, key=lambda key: key not in _MESSAGE_KEYS)
            ]
            items = [item for item in items if item not in ("ERROR", "FATAL")]
        for item in items:
            yield from _iterate_strings(item)


def is_notebook(head: str) -> bool:
    return bool(re.match(r'\s*\{\s*"(?:cells|nbformat\w*|metadata)"\s*:\s*(?:\[|[0-9]|\{\s)', head))


def extract_notebook_output(text: str) -> str | None:
    """Return the output of a notebook's cells, or None if `text` is not a complete notebook."""
    try:
        outputs = [
            output for cell in json.loads(text)["cells"] for output in cell.get("outputs", ())
        ]
        return "".join(_format_cell_output(output) for output in outputs)
    except ValueError, RecursionError, KeyError, TypeError, AttributeError:
        return None


def _format_cell_output(output: dict[str, Any]) -> str:
    if "ename" in output:
        return f"Traceback (most recent call last):\n{output['ename']}: {output.get('evalue')}\n"
    text = "".join(output.get("text") or output.get("data", {}).get("text/plain", ""))
    return text if text.endswith("\n") else f"{text}\n"
