"""Write docs/reference/commands.md from the click definitions of the commands."""

from collections.abc import Iterator

import click

from kdbcheck.cli import main
from scripts.generated_page import GeneratedPage


def _escape_cell(text: str) -> str:
    """Return `text` on one line, with `|` escaped so that it does not end the table cell."""
    return " ".join(text.split()).replace("|", r"\|")


def _iter_option_rows(context: click.Context) -> Iterator[str]:
    """Yield a table row for each visible option of `context.command`, except `--help`."""
    for parameter in context.command.params:
        if isinstance(parameter, click.Option) and (record := parameter.get_help_record(context)):
            syntax, description = map(_escape_cell, record)
            yield f"| `{syntax}` | {description} |"


def _render_command(name: str, root_context: click.Context) -> str:
    command = main.get_command(root_context, name)
    if command is None:
        raise LookupError(f"main.list_commands() returned the undefined command {name!r}")
    context = click.Context(command, parent=root_context, info_name=name)
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    blocks = [f"## {name}", command.get_short_help_str(limit=200), f"```text\n{usage}\n```"]
    if rows := list(_iter_option_rows(context)):
        blocks.append("\n".join(["| Option | Description |", "| --- | --- |", *rows]))
    return "\n\n".join(blocks)


def _render_commands() -> str:
    context = click.Context(main, info_name="kdbcheck")
    return "\n\n".join(_render_command(name, context) for name in main.list_commands(context))


PAGE = GeneratedPage("commands.md", _render_commands)

if __name__ == "__main__":
    PAGE.write()
