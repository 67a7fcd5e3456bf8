"""Parse shell input that contains several commands and environment variable assignments."""

import re

from kdbcheck.tools.operations.model import EnvironmentSetting, Operation, Workload
from kdbcheck.tools.operations.text import parse_problem

_PROGRAM = re.compile(r"(?:MIOpenDriver|benchdnn)(?:\.exe)?[\"':]?[ \t]+[\w-]")
_SEPARATOR = re.compile(rf"(?:[;\n]|&&?|\|\|)(?=[^;&|\n]*{_PROGRAM.pattern})")
_QUOTED_VALUE = re.compile(r"""=(?:"[^"\s]*"|'[^'\s]*')""")  # such as a list of solvers, "A;B"
_ASSIGNMENT = re.compile(r"""(?<![^\s;`])([A-Z_][A-Z0-9_]*)=("[^"]*"|'[^']*'|[^\s;&|]*)""")
_LITERAL = re.compile(r"[\w.,:;/<>+= -]*")  # with nothing that a shell would expand


def parse_commands(text: str) -> Workload:
    """Parse one problem, or several commands. A variable is kept if every command has it."""
    operations: list[Operation] = []
    environments: list[dict[str, str]] = []
    exported: dict[str, str] = {}
    segments = _split_commands(text.replace("\\\n", " "))
    for segment in segments:
        program = _PROGRAM.search(segment)
        if program or len(segments) == 1:
            operations += parse_problem(segment)
            environments.append(
                exported | _parse_assignments(segment[: program.start()] if program else "")
            )
        # An assignment that precedes no command, as in `export A=1;`, applies to all later
        # commands.
        exported |= _parse_assignments(segment[program.end() :] if program else segment)
    settings, omitted = [], []
    for name, value in dict.fromkeys(
        pair for environment in environments for pair in environment.items()
    ):
        if _LITERAL.fullmatch(value) and all(
            environment.get(name) == value for environment in environments
        ):
            settings.append(EnvironmentSetting(name, value))
        else:
            omitted.append(f"{name}={value}")
    note = f"Left out, as it needs a shell or is not set for every command: {', '.join(omitted)}."
    return Workload(tuple(operations), tuple(settings), notes=(note,) if omitted else ())


def _split_commands(text: str) -> list[str]:
    masked = _QUOTED_VALUE.sub(lambda value: "=" * len(value[0]), text)
    boundaries = [
        0,
        *(offset for match in _SEPARATOR.finditer(masked) for offset in match.span()),
        len(text),
    ]
    return [text[start:end] for start, end in zip(boundaries[::2], boundaries[1::2], strict=True)]


def _parse_assignments(text: str) -> dict[str, str]:
    return {name: value.strip("\"'") for name, value in _ASSIGNMENT.findall(text)}
