import re
from dataclasses import replace
from html.parser import HTMLParser
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from kdbcheck.model.results.scan import FileResult
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.escape import escape_unprintable
from tests.report.samples import (
    UNDECIDED,
    UNSAFE_TEXT,
    UNUSED,
    accept_findings,
    build_conv_findings,
    build_diff_report,
    build_file_result,
    build_report,
    build_stale_report,
    build_unsafe_report,
    render_report,
)


@pytest.fixture(autouse=True)
def summary(tmp_path, monkeypatch):
    path = tmp_path / "summary.md"
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(path))
    return path


def parse_annotations(report):
    """Return each annotation's kind, properties and message, parsed as the Actions runner does."""
    *lines, last = render_report(report, "github").splitlines()
    assert last.startswith("kdbcheck ")
    annotations = []
    for line in lines:
        kind, settings, message = re.fullmatch(r"::(\w+) (.*?)::(.*)", line).groups()
        pairs = (setting.split("=", 1) for setting in settings.split(","))
        annotations.append((kind, {key: unquote(value) for key, value in pairs}, unquote(message)))
    return annotations


class RenderedMarkdown(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(MarkdownIt("commonmark").enable("table").render(markdown))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_annotation_per_cause_points_to_host_line():
    ((kind, properties, message),) = parse_annotations(build_stale_report())
    assert kind == "error"
    assert properties == {
        "file": "src/solver/plain.cpp",
        "line": "200",
        "title": "argument-mismatch: plain_conv: 88 kernels in 2 rows",
    }
    assert "adds `alpha` and `beta`" in message
    assert "\nkdbcheck rebuild db/gfx942.kdb --source MIOpen --rev main -o rebuilt/\n" in message


def test_annotation_kind_follows_policy():
    files = (
        FileResult("a.kdb", error="a.kdb is empty"),
        build_file_result(UNDECIDED, UNUSED, *accept_findings(build_conv_findings())),
    )
    for strict, kinds in (
        (False, "error warning warning notice"),
        (True, "error error warning notice"),
    ):
        assert [
            kind for kind, _, _ in parse_annotations(build_report(*files, strict=strict))
        ] == kinds.split()


def test_annotation_unsafe_names_inject_no_command_or_property():
    annotations = parse_annotations(build_unsafe_report())
    assert [kind for kind, _, _ in annotations] == ["error", "error", "notice", "notice"]
    assert annotations[0][2] == escape_unprintable(UNSAFE_TEXT)
    assert annotations[1][1].keys() == {"file", "line", "title"}
    assert annotations[1][1]["file"] == escape_unprintable(UNSAFE_TEXT.replace("\0", ""))


def test_step_summary_existing_file_is_appended_to(summary):
    summary.write_text("An earlier step\n")
    render_report(build_stale_report(), "github")
    summary_text = summary.read_text()
    assert summary_text.startswith("An earlier step\n## kdbcheck scan: failed\n")
    assert "| gfx942 | db/gfx942.kdb | 100 | 98 | 2 | 0 | 0 | 0 |" in summary_text
    assert re.search(r"16 +y +pointer +\+ alpha", summary_text)


def test_step_summary_unsafe_names_are_escaped(summary):
    render_report(build_unsafe_report(), "github")
    page = RenderedMarkdown(summary.read_text("utf-8"))
    assert not set(page.tags) & {"script", "img", "a", "em", "code"}
    assert page.tags.count("td") == 2 * 8
    assert escape_unprintable(UNSAFE_TEXT) in page.texts


def test_github_output_many_findings_stays_within_limits(summary):
    stale = build_conv_findings()[0]
    findings = [replace(stale, cause=str(n), kernel="k" * 20_000) for n in range(60)]
    assert len(parse_annotations(build_report(build_file_result(*findings)))) == 50
    assert summary.stat().st_size < 2**20
    assert re.search(r"And \d+ more causes", summary.read_text())


def test_step_summary_without_variable_is_not_written(summary, monkeypatch):
    monkeypatch.delenv("GITHUB_STEP_SUMMARY")
    assert len(parse_annotations(build_diff_report())) == 1
    assert not summary.exists()


def test_step_summary_unwritable_path_raises_error(summary):
    summary.mkdir()
    with pytest.raises(KdbcheckError, match="GITHUB_STEP_SUMMARY"):
        render_report(build_stale_report(), "github")
