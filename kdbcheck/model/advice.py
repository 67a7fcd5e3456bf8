"""Suggested next steps and their commands."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from kdbcheck.support.escape import format_path_argument, format_shell_command

Command = tuple[str, ...]  # an unquoted argv


@dataclass(frozen=True)
class Advice:
    """The description of a next step, with the commands that perform it."""

    text: str
    commands: tuple[Command, ...] = ()
    redirect: str = ""  # shell syntax after each command, such as " > repro.py"; never user text

    @classmethod
    def from_command(cls, text: str, *argv: str, redirect: str = "") -> Advice:
        return cls(text, (argv,), redirect)

    @property
    def shell_lines(self) -> list[str]:
        return [format_shell_command(command) + self.redirect for command in self.commands]

    def __str__(self) -> str:
        return " ".join([self.text, *self.shell_lines])


def build_prune_command(path: str, host_arguments: Sequence[str], unused: bool = False) -> Command:
    output_name = f"pruned-{PurePath(path).name.removesuffix('.bz2')}"
    flags = ("--unused",) if unused else ()
    return (
        "kdbcheck",
        "prune",
        format_path_argument(path),
        *host_arguments,
        *flags,
        "-o",
        output_name,
    )


def build_rebuild_command(path: str, host_arguments: Sequence[str], *flags: str) -> Command:
    """Build a `rebuild` command. It writes to a directory, so the copy keeps MIOpen's name."""
    directory = "rebuilt-again/" if PurePath(path).parent.name == "rebuilt" else "rebuilt/"
    return (
        "kdbcheck",
        "rebuild",
        format_path_argument(path),
        *host_arguments,
        *flags,
        "-o",
        directory,
    )
