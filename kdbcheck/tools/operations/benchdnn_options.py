"""Parse a benchdnn command line into runs. Options apply to the descriptors that follow them."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from kdbcheck.support.errors import KdbcheckError

MAX_RUNS = 1_000
# What follows the program's name, up to a redirection, a pipe, a comment or the next command.
ARGUMENTS = r"-(?:(?! [0-9]?>| #)[^|&;<>`])*"
_PROGRAM = re.compile(rf"(?:.*?benchdnn(?:\.exe)?[\"']?\s+)?({ARGUMENTS}|[^\s|&;<>`]*)", re.DOTALL)
# These options accept a list, with one run per value. Other options are passed through unsplit.
_LIST_OPTIONS = ("dir", "dt", "cfg", "bia-dt", "tag", "stag", "wtag", "dtag", "alg", "mb", "flags")
_KEPT_BY_RESET = ("engine", "mode", "mode-modifier")
_SWITCHES = ("help", "verbose")


@dataclass(frozen=True)
class BenchdnnRun:
    """One descriptor under one value of each option."""

    driver: str | None  # None when the command names none
    options: Mapping[str, str]
    descriptor: str


def parse_benchdnn_runs(text: str) -> tuple[list[BenchdnnRun], list[str]]:
    """Return the runs in order, and notes on the arguments that belong to no run."""
    match = _PROGRAM.match(" ".join(text.split()))
    argv = re.sub("['\"]", "", match[1] if match else "").split()
    runs: list[BenchdnnRun] = []
    options: dict[str, str] = {}
    driver, trailing, batch_arguments = None, [], []
    for argument in argv:
        name, equals, value = re.sub("^-v(?=[0-9])", "--verbose=", argument)[2:].partition("=")
        trailing.append(argument)
        if not argument.startswith("-"):
            runs += (
                BenchdnnRun(driver, combination, argument)
                for combination in _expand_list_options(options, len(runs))
            )
            trailing = []
        elif name == "batch":
            batch_arguments.append(trailing.pop())
        elif name == "reset":
            options = {option: options[option] for option in _KEPT_BY_RESET if option in options}
        elif not argument.startswith(("--", "-v")):
            raise KdbcheckError(
                f"{argument[:40]!r} is no benchdnn option", "Write it as --name=value"
            )
        elif not equals and name not in _SWITCHES:
            driver = name
        elif equals and not value:  # An empty value restores the default.
            options.pop(name, None)
        else:
            options["bia-dt" if name == "bia_dt" else name] = value
    if not runs:
        raise KdbcheckError(
            "the benchdnn command has no problem descriptor",
            "End it with one, such as a line of its --batch file",
        )
    notes = [f"The problems in {argument} are not read." for argument in batch_arguments]
    if trailing:
        notes.append(f"Left out, as it follows the last descriptor: {' '.join(trailing)}.")
    return runs, notes


def _expand_list_options(options: Mapping[str, str], run_count: int) -> Iterator[dict[str, str]]:
    value_lists = [
        value.split(",") if name in _LIST_OPTIONS else [value] for name, value in options.items()
    ]
    if run_count + math.prod(map(len, value_lists)) > MAX_RUNS:
        raise KdbcheckError(
            f"the benchdnn command runs more than {MAX_RUNS:,} problems", "Shorten its lists"
        )
    for values in itertools.product(*value_lists):
        yield {name: value for name, value in zip(options, values, strict=True) if value}
