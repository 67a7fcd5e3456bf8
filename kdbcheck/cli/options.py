"""The options that several commands share. Each is passed on under its name in `kdbcheck.api`."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from kdbcheck.report.formats import BASIC_FORMATS, FORMATS


class _NonEmptyPath(click.Path):
    def convert(
        self,
        value: str | os.PathLike[str],
        param: click.Parameter | None,
        ctx: click.Context | None,
    ) -> str | bytes | os.PathLike[str]:
        # An empty path would mean the current directory, and a CI gate would check the wrong files.
        if value == "":
            self.fail("the path is empty. Is a shell variable unset?", param, ctx)
        return super().convert(value, param, ctx)


# Each command reports why a path cannot be used, and the next step.
PATH = _NonEmptyPath(path_type=Path, readable=False)

_format_option = functools.partial(click.option, "--format", "output_format")
_FORMAT_HELP = "Default: by -o, else text."
report_format = _format_option(type=click.Choice(FORMATS), help=_FORMAT_HELP)
contract_format = _format_option(type=click.Choice(BASIC_FORMATS), help=_FORMAT_HELP)
plain_format = _format_option(
    type=click.Choice(BASIC_FORMATS), default="text", help="Default: text."
)
output = functools.partial(
    click.option, "-o", "--output", type=PATH, metavar="FILE", help="Write the report to this file."
)
accept = click.option("--accept", type=PATH, metavar="FILE", help="A TOML list of known findings.")
strict = click.option("--strict", is_flag=True, help="Make warnings errors.")
allow_undecided = click.option(
    "--allow-undecided", is_flag=True, help="Exit 0 rather than 3 when something is undecided."
)
verbose = click.option(
    "-v", "--verbose", is_flag=True, help="Show every argument, kernel and finding."
)
jobs = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Worker processes. Default: all granted cores.",
)
no_cache = click.option(
    "--no-cache",
    "use_cache",
    is_flag=True,
    callback=lambda _context, _parameter, is_set: not is_set,
    help="Neither read nor write kdbcheck's own cache.",
)
kdbs = click.argument("kdbs", metavar="KDB...", nargs=-1, required=True, type=PATH)
copies = output(
    required=True,
    type=_NonEmptyPath(readable=False),  # as a string, since a trailing slash is significant
    metavar="OUT",
    help="The copy; or a folder for the copies, which a last / also asks for.",
)
force = click.option("--force", is_flag=True, help="Replace an output that exists.")
compiler = click.option(
    "--compiler",
    type=PATH,
    metavar="PATH",
    help="A clang, or a ROCm prefix. Default: the install's hipRTC and comgr, or else a clang.",
)
timeout = click.option(
    "--timeout",
    type=click.FloatRange(min=0, max=10**6, min_open=True),
    metavar="SECONDS",
    help="How long one compile may take. Default: 600.",
)

# For each field of HostRequest: its type, placeholder and help.
_HOST_OPTIONS = {
    "source": (
        PATH,
        "DIR",
        "HOST: a MIOpen checkout, a monorepo with projects/miopen, or a git directory.",
    ),
    "rev": (str, "REV", "Read this git revision of --source."),
    "contract": (PATH, "FILE", "HOST: a file that `kdbcheck contract` wrote."),
    "rocm": (str, "VERSION", "HOST: a bundled ROCm release, such as 6.2.0."),
    "library": (PATH, "PATH", "HOST: libMIOpen.so or MIOpen.dll, or a folder that holds one."),
}


def add_host_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add the HOST options, and pass them on as one argument, `host: HostRequest`."""

    @functools.wraps(function)
    def call_with_host(**keywords: Any) -> None:
        from kdbcheck.check.host.request import HostRequest

        request = HostRequest(**{name: keywords.pop(name) for name in _HOST_OPTIONS})
        function(host=request, **keywords)

    for name, (option_type, metavar, help_text) in reversed(_HOST_OPTIONS.items()):
        click.option(f"--{name}", type=option_type, metavar=metavar, help=help_text)(call_with_host)
    return call_with_host
