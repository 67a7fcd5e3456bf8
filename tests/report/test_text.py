import io
import os
import re
import subprocess
from dataclasses import replace

import pytest
from rich.cells import cell_len

from kdbcheck.model.results.finding import Remedy, Severity
from kdbcheck.model.results.scan import FileResult
from kdbcheck.report.formats import text
from kdbcheck.support.page import Page
from tests.helpers import AFTER_KDB, BEFORE_KDB, SOURCE
from tests.helpers.tools import require_tool
from tests.report.samples import (
    UNDECIDED,
    UNSAFE_TEXT,
    UNUSED,
    accept_findings,
    build_conv_findings,
    build_diff_report,
    build_file_result,
    build_mismatch,
    build_report,
    build_signature,
    build_stale_report,
    build_unsafe_report,
    render_report,
)

EXPECTED_REPORT = """\
db/gfx942.kdb (gfx942)
  against  the source in MIOpen at main

error[argument-mismatch] plain_conv: 1 kernel in 1 row
  The cached `conv` takes 3 arguments (32 bytes): the host adds `alpha`.
  At launch, the pointer at offset 8 (`out`) receives `alpha`.

    offset    cached: 3 arguments (32 bytes)      expected: 4 arguments (40 bytes)
         0    in                    pointer       in                    pointer
         8    out                   pointer     + alpha                 8 bytes
        16    strides               16 bytes      out                   pointer
        24      |                                 strides               16 bytes
              (+ added)

  kernel   conv
  file     plain_conv.cpp
  row      1
  source   src/solver/plain.cpp:40
  remedy   Rebuild these rows:
             kdbcheck rebuild db/gfx942.kdb --source MIOpen --rev main -o rebuilt/
           Or write a copy without them, so that MIOpen compiles just these at run time:
             kdbcheck prune db/gfx942.kdb --source MIOpen --rev main -o pruned-gfx942.kdb

100 rows: 99 compatible, 1 stale
Failed: 1 error (exit status 1)
"""


class FakeTerminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def on_terminal(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "200")

    def render_on_terminal(report):
        stream = FakeTerminal()
        text.write(report, stream)
        return stream.getvalue()

    return render_on_terminal


def strip_colour(output):
    return re.sub(r"\x1b\[[\d;]*m", "", output)


def render_unwrapped(report):
    return " ".join(render_report(report, "text").split())


def test_text_single_mismatch_matches_expected_report():
    cached = build_signature("in*", "out*", "strides:16")
    expected = build_signature("in*", "alpha:8", "out*", "strides:16")
    report = build_report(build_file_result(build_mismatch("conv", cached, expected)))
    assert render_report(report, "text") == EXPECTED_REPORT


def test_text_88_kernels_with_one_cause_form_one_paragraph():
    output = render_unwrapped(build_stale_report())
    assert output.count("error[") == 1
    assert "plain_conv: 88 kernels in 2 rows" in output
    assert "cached: 22 arguments (208 bytes) expected: 24 arguments (224 bytes)" in output
    assert "44 kernels like plain_conv_3d_v0: 28 arguments (256 bytes) cached" in output
    assert "rows 78, 81 source src/solver/plain.cpp:200, 300" in output


def test_text_long_layout_is_collapsed_around_difference():
    fields = [f"value{number}:4" for number in range(80)]
    finding = build_mismatch(
        "k", build_signature(*fields), build_signature(*fields[:40], "new:4", *fields[40:])
    )
    output = render_report(build_report(build_file_result(finding)), "text")
    assert re.search(r"160 +value40 +4 bytes +\+ new +4 bytes", output)
    assert "39 more offsets, 0 to 152\n" in output
    assert "39 more offsets, 168 to 320, where arguments move by 4 bytes" in output
    assert len(extract_table_lines(output)) == 7


def extract_table_lines(output):
    return next(part for part in output.split("\n\n") if "offset" in part[:12]).splitlines()


def test_text_verbose_shows_every_argument_kernel_and_layout():
    assert len(extract_table_lines(render_report(build_stale_report(), "text"))) == 8
    output = render_report(replace(build_stale_report(), verbose=True), "text")
    assert "more offsets" not in output
    assert output.count("offset    cached:") == 2
    assert all(f" {finding.kernel}\n" in output for finding in build_conv_findings())


def test_text_collapsed_differences_are_counted():
    narrow, wide = (build_signature(*(f"value{n}:{size}" for n in range(30))) for size in (4, 8))
    assert "more differences" in render_unwrapped(
        build_report(build_file_result(build_mismatch("k", narrow, wide)))
    )


def test_text_harmless_warning_is_short_and_needs_no_action():
    fields = [f"value{number}:4" for number in range(20)]
    error = build_mismatch("k", build_signature(*fields), build_signature(*fields[:-1]))
    file = build_file_result(replace(error, severity=Severity.WARNING, remedy=Remedy.NONE))
    paragraph = render_report(build_report(file), "text").split("\n\n")[1]
    assert paragraph.endswith("remedy   Nothing needs doing.")
    assert len(paragraph.splitlines()) <= 7
    assert (
        "value19"
        in extract_table_lines(render_report(replace(build_report(file), verbose=True), "text"))[-2]
    )
    assert "Nothing needs doing" not in render_unwrapped(build_report(file, strict=True))


@pytest.mark.parametrize("command", ["scan", "diff"])
def test_verbose_option_expands_layouts_in_scan_and_diff(kdbcheck, command):
    operands = ["--source", SOURCE] if command == "scan" else [AFTER_KDB]
    assert "more offsets" in kdbcheck(command, BEFORE_KDB, *operands).stdout
    assert "more offsets" not in kdbcheck(command, BEFORE_KDB, *operands, "--verbose").stdout


def test_text_colour_only_on_terminal_and_preserves_content(on_terminal, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    piped, coloured = render_report(build_stale_report(), "text"), on_terminal(build_stale_report())
    assert "\x1b" not in piped
    assert "\x1b[1;31merror" in coloured
    assert strip_colour(coloured) == piped


@pytest.mark.parametrize(("name", "value"), [("NO_COLOR", "1"), ("TERM", "dumb")])
def test_text_colour_is_disabled_by_environment(on_terminal, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert "\x1b" not in on_terminal(build_stale_report())


def build_long_names_report():
    name = "\u6f22\u5b57" * 60
    finding = build_mismatch(
        name, build_signature(f"{name}*"), build_signature(f"{name}:4"), kernel_file=name
    )
    return build_report(
        build_file_result(finding, path=f"{'folder/' * 30}a.kdb"), build_file_result(arch=name)
    )


@pytest.mark.parametrize(
    "make", [build_stale_report, build_unsafe_report, build_long_names_report, build_diff_report]
)
@pytest.mark.parametrize(("columns", "limit"), [(200, 100), (80, 80)])
def test_text_lines_are_printable_and_within_width(make, columns, limit, on_terminal, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setenv("NO_COLOR", "1")
    lines = on_terminal(make()).split("\n")
    assert max(map(cell_len, lines)) <= limit
    assert all(line.isprintable() for line in lines)


def test_text_wrapped_command_preserves_shell_arguments(tmp_path):
    arguments = ["x" * 60, "y" * 60, "it's long " * 30, UNSAFE_TEXT.replace("\0", ""), "last"]
    page = Page()
    page.add_command(["printf", r"%s\0", *arguments])
    output = subprocess.check_output([require_tool("bash"), "-c", str(page)], cwd=tmp_path)
    assert output.split(b"\0")[:-1] == [os.fsencode(argument) for argument in arguments]


def test_text_legacy_windows_console_has_no_continuation_or_colour(on_terminal, monkeypatch):
    monkeypatch.setattr("kdbcheck.support.page._ON_WINDOWS", True)
    monkeypatch.delenv("TERM")
    monkeypatch.delenv("WT_SESSION", raising=False)
    output = on_terminal(
        build_report(build_file_result(*build_conv_findings(), path=f"{'x' * 90}.kdb"))
    )
    assert f"kdbcheck rebuild {'x' * 90}.kdb --source MIOpen" in output
    assert "\x1b" not in output


def test_text_shows_notes_and_compatible_releases():
    file = build_file_result(notes=("The newest decides",), fits_releases=("6.1.0", "6.1.1"))
    output = render_unwrapped(build_report(file))
    assert "fits ROCm 6.1.0, 6.1.1 note The newest decides" in output
    assert "fits no bundled ROCm release" in render_unwrapped(
        build_report(build_file_result(fits_releases=()))
    )


def test_text_multiple_files_have_one_summary_per_architecture():
    report = build_report(
        build_file_result(*build_conv_findings(), path="gfx942.kdb"),
        build_file_result(path="gfx90a68.kdb", arch="gfx90a"),
        build_file_result(UNUSED, path="gfx90a6e.kdb", arch="gfx90a"),
        FileResult("gfx908.kdb", error="gfx908.kdb is empty", arch="gfx908"),
    )
    output = render_unwrapped(report)
    assert (
        "architecture files rows compatible stale unreadable unused undecided "
        "gfx908 1 0 0 0 0 0 0 1 file could not be read "
        "gfx90a 2 200 199 0 0 1 0 "
        "gfx942 1 100 98 2 0 0 0"
    ) in output
    assert "error gfx908.kdb is empty" in output
    assert output.endswith("(exit status 2)")


def test_text_accepted_findings_remain_visible():
    output = render_unwrapped(
        build_report(build_file_result(*accept_findings(build_conv_findings())))
    )
    assert "accepted[argument-mismatch] plain_conv: 88 kernels in 2 rows" in output
    assert "accepted Rebuilt next week" in output
    assert output.endswith("2 stale Passed: 1 accepted finding (exit status 0)")


@pytest.mark.parametrize(
    ("finding", "path", "commands"),
    [
        (
            build_conv_findings()[0],
            "a.kdb.bz2",
            ["rebuild a.kdb.bz2 HOST -o rebuilt/", "prune a.kdb.bz2 HOST -o pruned-a.kdb"],
        ),
        (
            build_conv_findings()[0],
            "-a.ukdb",
            ["rebuild ./-a.ukdb HOST -o rebuilt/", "prune ./-a.ukdb HOST -o pruned--a.ukdb"],
        ),
        (UNUSED, "a.kdb", ["prune a.kdb HOST --unused -o pruned-a.kdb"]),
        (
            replace(build_conv_findings()[0], remedy=Remedy.FIX_SOURCE),
            "a.kdb",
            ["contract HOST --kernel plain_conv_3d_v0"],
        ),
        (
            replace(UNDECIDED, remedy=Remedy.GIVE_SOURCE),
            "a.kdb",
            ["scan a.kdb --library LIBMIOPEN"],
        ),
        # Without a stale row, `rebuild` would repair nothing and `prune` would drop nothing.
        (replace(build_conv_findings()[0], row=None), "a.kdb", []),
    ],
)
def test_text_remedy_command_applies_to_affected_rows(finding, path, commands):
    output = render_report(build_report(build_file_result(finding, path=path)), "text")
    printed_commands = re.findall(r"^ {13}kdbcheck (.*)", output, re.MULTILINE)
    assert [
        command.replace("--source MIOpen --rev main", "HOST") for command in printed_commands
    ] == commands


def test_text_many_rows_and_causes_have_bounded_length():
    stale = build_conv_findings()[0]
    findings = [replace(stale, row=row, cause=f"cause {row % 500}") for row in range(2, 20_000)]
    output = render_report(
        build_report(build_file_result(replace(UNUSED, row=1), *findings, rows=20_000)), "text"
    )
    assert len(output.splitlines()) < 400
    assert "error[argument-mismatch] 19,518 more findings" in output
    assert "warning[unused-row]" in output
    assert "Failed: 500 errors, 1 warning" in output
