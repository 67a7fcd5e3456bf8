"""The advice and commands that resolve a group of findings."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from kdbcheck.model.advice import Advice, Command, build_prune_command, build_rebuild_command
from kdbcheck.model.results.finding import Remedy, Verdict
from kdbcheck.model.results.scan import FileResult
from kdbcheck.report.groups import FindingGroup
from kdbcheck.report.model import Report
from kdbcheck.support.escape import format_path_argument

if TYPE_CHECKING:
    from kdbcheck.check.rules.rule import Rule

_MAX_FILES = 5
_FAILING_VERDICTS = {Verdict.STALE, Verdict.UNREADABLE}
_HOST_DEPENDENT_VERDICTS = {Verdict.STALE, Verdict.UNUSED}


def build_advice(report: Report, group: FindingGroup) -> list[Advice]:
    """Return the advice for `group`, with only the commands that would affect its rows."""
    if group.example.accepted:
        return []
    if report.is_harmless(group) and not report.verbose:
        return [Advice("Nothing needs doing.")]
    if specific := list(_iter_specific_advice(report, group)):
        return specific
    return [Advice(rule.advice) for rule in _find_group_rules(group)]


def _find_group_rules(group: FindingGroup) -> list[Rule]:
    from kdbcheck.check.rules.registry import load_rules  # A report with no finding needs none.

    return [rule for rule in load_rules() if rule.id == group.example.rule]


def _iter_specific_advice(report: Report, group: FindingGroup) -> Iterator[Advice]:
    from kdbcheck.check.rules.undecided import RULE as UNDECIDED

    remedy = group.example.remedy
    if remedy is Remedy.FIX_SOURCE:
        yield _suggest_source_fix(report, group)
    elif remedy is Remedy.GIVE_SOURCE and report.is_scan:
        commands = tuple(
            ("kdbcheck", "scan", format_path_argument(path), "--library", "LIBMIOPEN")
            for path in list(filter(None, group.by_file))[:_MAX_FILES]
        )
        yield Advice(
            "Scan against the MIOpen that will load this file, or its install's folder:", commands
        )
    elif (
        group.example.rule == UNDECIDED.id
        and report.is_scan
        and _has_only_library_hosts(report, group)
    ):
        yield Advice(
            "The library alone cannot decide these rows. Scan with `--source` and the source that "
            "it was built from, whose launches may. `--allow-undecided` turns status 3 into 0."
        )
    elif remedy in (Remedy.REGENERATE, Remedy.PRUNE) and report.is_scan:
        yield from _suggest_row_repairs(report, group)


def _has_only_library_hosts(report: Report, group: FindingGroup) -> bool:
    return all(file.kernels_only for file in report.result.files if file.path in group.by_file)


def _suggest_source_fix(report: Report, group: FindingGroup) -> Advice:
    text = "Make the launch and the kernel's source agree"
    kernel = group.example.kernel
    if not (kernel and report.host_arguments):
        return Advice(f"{text}.")
    command = ("kdbcheck", "contract", *report.host_arguments, "--kernel", kernel)
    return Advice(f"{text}. Show the launch:", (command,))


def _suggest_row_repairs(report: Report, group: FindingGroup) -> Iterator[Advice]:
    host = report.host_arguments
    verdicts = {path: report.get_group_verdicts(group, path) for path in group.rows}
    broken = [path for path, seen in verdicts.items() if seen & _FAILING_VERDICTS][:_MAX_FILES]
    unused = [path for path, seen in verdicts.items() if Verdict.UNUSED in seen][:_MAX_FILES]
    files = {file.path: file for file in report.result.files}
    # These rows pass the static checks, so `prune` would keep them.
    needs_compiler = any(rule.needs_compiler for rule in _find_group_rules(group))
    if needs_compiler:
        broken = list(verdicts)[:_MAX_FILES]
    # MIOpen repopulates a user cache, so rebuilding one does not justify fetching a source.
    rebuildable = [p for p in broken if files[p].can_rebuild or not p.lower().endswith(".ukdb")]
    verb = "Write"
    if rebuildable and group.example.remedy is Remedy.REGENERATE:
        has_source = all(files[path].can_rebuild for path in rebuildable)
        text = "Rebuild these rows" + (":" if has_source else " from that MIOpen's source:")
        yield Advice(text, tuple(_make_rebuild_command(files[path], host) for path in rebuildable))
        verb = "Or write"
    if needs_compiler:
        return
    if broken:
        yield Advice(
            f"{verb} a copy without them, so that MIOpen compiles just these at run time:",
            tuple(
                build_prune_command(path, _choose_prune_host(files[path], host)) for path in broken
            ),
        )
    elif unused:
        yield Advice(
            "Write a copy without the rows that are never looked up:",
            tuple(
                build_prune_command(p, _choose_prune_host(files[p], host), unused=True)
                for p in unused
            ),
        )


def _choose_prune_host(file: FileResult, host: tuple[str, ...]) -> tuple[str, ...]:
    """Return an explicit host if the scan guessed one, since `prune` drops no rows on a guess."""
    is_guess = file.host_is_guess and any(
        row.verdict in _HOST_DEPENDENT_VERDICTS for row in file.rows
    )
    return ("--library", "LIBMIOPEN") if is_guess else host


def _make_rebuild_command(file: FileResult, host: tuple[str, ...]) -> Command:
    """Return the command that repairs everything that this scan found in `file`."""
    if not file.can_rebuild:
        return build_rebuild_command(file.path, ("--source", "MIOPEN_CHECKOUT"))
    if (recompilation := file.recompilation) is None:
        return build_rebuild_command(file.path, host)
    compiler = ("--compiler", str(recompilation.chosen)) if recompilation.chosen else ()
    return build_rebuild_command(file.path, host, "--recompile", *compiler)
