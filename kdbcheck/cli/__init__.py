"""The command line: one thin module per command, each importing its libraries only when run."""

import atexit
import gc
import importlib

import click

from kdbcheck.cli.exits import handle_exit_conditions
from kdbcheck.support.version import __version__

COMMAND_GROUPS = {
    "Check databases": ("scan", "show", "contract"),
    "Check a change of source": ("diff", "bisect"),
    "Mend databases": ("rebuild", "prune", "merge", "regen"),
    "Find the cause of a crash": ("doctor", "triage", "dry-run", "repro"),
    "Look something up": ("explain",),
}
COMMANDS = tuple(name for names in COMMAND_GROUPS.values() for name in names)


class LazyGroup(click.Group):
    """Imports each command from the module of the same name, and handles its errors and signals."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"{__name__}.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for heading, names in COMMAND_GROUPS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(heading):
                formatter.write_dl(
                    [
                        (f"{command.name:{width}}", command.get_short_help_str(100))
                        for command in commands
                    ]
                )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with handle_exit_conditions():  # --help and --version print from here.
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        with handle_exit_conditions():
            return super().invoke(ctx)


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="kdbcheck")
@click.pass_context
def main(context: click.Context) -> None:
    """Find stale GPU kernels in MIOpen's kernel databases, with no GPU and no ROCm."""
    # A scan keeps several objects for each row, and repeated garbage collections free nothing.
    gc.set_threshold(1_000_000 if context.invoked_subcommand == "scan" else 50_000, 20, 100)
    atexit.register(gc.freeze)  # Skip the final collection too, which takes a tenth of a short run.
