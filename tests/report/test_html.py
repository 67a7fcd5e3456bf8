import os

import pytest

from kdbcheck.model.results.scan import FileResult
from kdbcheck.report.destination import Destination
from kdbcheck.report.render import write_report
from kdbcheck.support.escape import escape_unprintable
from tests.helpers import BEFORE_KDB, SOURCE, copy_source, edit_file
from tests.helpers.tools import require_module, require_tool
from tests.report.samples import (
    UNDECIDED,
    UNSAFE_TEXT,
    UNUSED,
    build_conv_findings,
    build_diff_report,
    build_file_result,
    build_report,
    build_stale_report,
    build_unsafe_report,
    render_report,
)

TIMEOUT_MS = 60_000  # Long enough that a loaded machine does not fail the tests.

# Computes the lowest WCAG contrast ratio between any text and its background.
LOWEST_CONTRAST = """() => {
  const light = (colour) => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map((byte) => byte / 255)
      .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : colour;
  };
  const ratio = (e) => light(getComputedStyle(e).color) / light(behind(e));
  const ratios = [...document.querySelectorAll("body *")].map(ratio);
  return Math.min(...ratios.map((r) => Math.max(r, 1 / r)));
}"""


def expect(locator):
    return require_module("playwright.sync_api").expect(locator)


@pytest.fixture(scope="module")
def browser():
    api = require_module("playwright.sync_api")
    chromium = require_tool("chromium", "chromium-browser", "google-chrome")
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with api.sync_playwright() as playwright:
        api.expect.set_options(timeout=TIMEOUT_MS)
        yield playwright.chromium.launch(executable_path=chromium, chromium_sandbox=not as_root)


@pytest.fixture
def show(browser, tmp_path, kdbcheck):
    """Open a report, and assert that it loads no other URL and raises no error or dialog."""
    path = tmp_path / "report.html"
    requests, problems, pages = [], [], []

    def open_report(report, **options):
        if isinstance(report, list):  # Command-line arguments.
            kdbcheck(*report, "-o", path)
        else:
            write_report(report, Destination("html", path))
        page = browser.new_page(**options)
        pages.append(page)
        page.set_default_timeout(TIMEOUT_MS)
        page.on("request", lambda request: requests.append(request.url))
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda problem: problems.append(problem))
        page.goto(path.as_uri())
        return page

    yield open_report
    for page in pages:
        page.close()
    assert set(requests) == {path.as_uri()}
    assert problems == []


def build_two_file_report():
    return build_report(
        build_file_result(*build_conv_findings(), UNDECIDED, UNUSED),
        build_file_result(path="db/gfx90a.kdb", arch="gfx90a"),
    )


def get_row_texts(rows):
    return [" ".join(row.split()) for row in rows.all_inner_texts()]


def test_html_overview_counts_verdicts_by_architecture_file_and_family(show):
    page = show(build_two_file_report())
    expect(page.get_by_role("heading", level=1)).to_contain_text("Failed 1 error")
    assert (
        get_row_texts(page.locator("#architectures tbody tr"))[1] == "gfx942 1 file 100 96 2 0 1 1"
    )
    assert get_row_texts(page.locator(".file").first.locator("tbody tr")) == [
        "plain_conv 2 0 2 0 0 0",
        "Gone 1 0 0 0 1 0",
        "gemm_wrw 1 0 0 0 0 1",
        "gemm_fwd 96 96 0 0 0 0",
    ]


def test_html_mismatch_shows_aligned_strips_with_change_marked(show):
    strips = show(build_stale_report()).locator(".strips").first
    assert strips.locator(".added text").all_text_contents() == ["+alpha", "+beta"]
    assert [strips.locator(f".{side} .arg").count() for side in ("cached", "expected")] == [22, 24]
    pointer = strips.locator(".cached .misread rect").bounding_box()
    alpha = strips.locator(".expected .added rect").first.bounding_box()
    assert (pointer["x"], pointer["width"]) == pytest.approx((alpha["x"], alpha["width"]))
    assert pointer["y"] + pointer["height"] < alpha["y"]


@pytest.mark.parametrize(
    ("query", "rows", "findings"),
    [
        ("PLAIN_conv_3d_v17", "2 of 200", "1 of 3"),
        ("-DTILE=100 tile100.s", "2 of 200", "0 of 3"),
        ("unused-row", "1 of 200", "1 of 3"),
        ("-DTILE=78", "2 of 200", "1 of 3"),
        ("nothing", "0 of 200", "0 of 3"),
        ("db/gfx90a.kdb", "100 of 200", "0 of 3"),
        ("Stale", "2 of 200", "1 of 3"),
        ("compatible", "196 of 200", "0 of 3"),
        ("plain_conv_*", "2 of 200", "1 of 3"),
        ("gemm_*_tile1?.s", "20 of 200", "0 of 3"),
        ("7", "2 of 200", "0 of 3"),
        ("row 78", "2 of 200", "1 of 3"),
        ("78, 81", "4 of 200", "1 of 3"),
        ("`alpha`", "2 of 200", "1 of 3"),
        ("src/solver/gemm.cpp", "1 of 200", "1 of 3"),
        ("(*[", "0 of 200", "0 of 3"),
    ],
)
def test_html_search_matches_all_displayed_fields(show, query, rows, findings):
    page = show(build_two_file_report())
    page.get_by_role("searchbox").fill(query)
    expect(page.locator("#rows-count")).to_have_text(rows)
    expect(page.locator("#findings-count")).to_have_text(findings)


def test_html_filters_combine_and_clear(show):
    page = show(build_two_file_report())
    count = page.locator("#rows-count")
    page.locator("#verdict").select_option("stale")
    expect(page.locator("#rows tbody .number")).to_have_text(["78", "81"])
    expect(page.locator(".finding:visible .rule")).to_have_text(["argument-mismatch"])
    page.locator("#file").select_option(label="db/gfx90a.kdb")
    expect(count).to_have_text("0 of 200")
    page.get_by_role("button", name="gemm_fwd").first.click()
    expect(count).to_have_text("96 of 200")
    page.get_by_role("button", name="Clear").click()
    expect(count).to_have_text("200")


def test_html_100_000_rows_are_paginated_by_severity(show):
    page = show(build_report(build_file_result(*build_conv_findings([99_999]), rows=100_000)))
    numbers = page.locator("#rows tbody .number")
    expect(page.locator("#rows-count")).to_have_text("100,000")
    expect(numbers.first).to_have_text("99999")
    assert page.evaluate("document.querySelectorAll('*').length") < 3000
    page.get_by_role("button", name="Next").click()
    expect(numbers.first).to_have_text("50")
    page.get_by_role("searchbox").fill("tile54321.s")
    expect(numbers).to_have_text(["54321"])


def test_html_unsafe_names_are_escaped(show):
    page = show(build_unsafe_report())
    assert page.locator("script").count() == 2
    assert page.locator("img").count() == 0
    assert page.locator("#rows .name").text_content() == escape_unprintable(UNSAFE_TEXT)
    assert page.locator("#rows .options").first.text_content() == escape_unprintable(UNSAFE_TEXT)
    assert page.locator("figcaption code").first.text_content() == escape_unprintable(UNSAFE_TEXT)
    page.locator("button[data-family]").click()
    expect(page.locator("#family")).not_to_have_value("")
    page.get_by_role("searchbox").fill("<script>")
    page.locator("#verdict").select_option("stale")
    expect(page.locator("#rows-count")).to_have_text("1")


def test_html_output_is_printable_ascii():
    output = render_report(build_unsafe_report(), "html")
    assert output.isascii()
    assert output.replace("\n", "").isprintable()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_html_narrow_viewport_has_enough_contrast_and_no_overflow(show, scheme):
    page = show(
        build_two_file_report(), color_scheme=scheme, viewport={"width": 400, "height": 800}
    )
    assert page.evaluate(LOWEST_CONTRAST) >= 4.5
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_html_without_javascript_shows_findings(show):
    page = show(build_stale_report(), java_script_enabled=False)
    assert page.locator(".strips").first.is_visible()
    assert not page.locator("#filters").is_visible()


def test_html_findings_without_rows_are_rendered(show):
    page = show(build_diff_report())
    assert page.locator(".strips .swapped").count() == 4
    assert not page.locator("#rows").is_visible()


def search_page(page, query):
    page.get_by_role("searchbox").fill(query)
    return page.locator("#search-count")


def test_html_search_finds_kernel_of_row_without_findings(show):
    page = show(["scan", BEFORE_KDB, "--source", SOURCE])
    matches = search_page(page, "transpose_16")
    expect(matches).to_have_text("1 row, 0 findings")
    expect(page.locator("#rows tbody .number")).to_have_text(["3"])
    expect(page.locator("#rows li").first).to_contain_text("transpose_")
    box, count = page.get_by_role("searchbox").bounding_box(), matches.bounding_box()
    assert box["y"] <= count["y"] < box["y"] + box["height"]


def test_html_search_finds_kernel_of_real_kdb(show, real_kdb):
    page = show(["scan", real_kdb, "--rocm", "6.2.2"])
    expect(search_page(page, "batched_transpose_32x32_dword")).to_have_text("1 row, 0 findings")
    expect(page.locator("#rows tbody .number")).to_have_text(["2"])
    expect(page.locator("#rows li").first).to_have_text("batched_transpose_32x32_dword")


def test_html_back_navigation_restores_filtered_rows(show):
    page = show(build_two_file_report())
    page.locator("#verdict").select_option("stale")
    expect(page.locator("#rows-count")).to_have_text("2 of 200")
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("#verdict")).to_have_value("stale")
    expect(page.locator("#rows-count")).to_have_text("2 of 200")


def test_html_shows_status_per_file_and_no_counts_if_unreadable(show):
    unreadable = FileResult("gfx908.kdb", error="gfx908.kdb is empty", arch="gfx908")
    undecided = build_file_result(UNDECIDED, path="gfx906.kdb", arch="gfx906")
    page = show(build_report(*build_two_file_report().result.files, unreadable, undecided))
    outcomes = page.locator(".file summary .badge")
    expect(outcomes).to_have_text(["Failed", "Passed", "Incomplete", "Undecided"])
    table = get_row_texts(page.locator("#architectures tbody tr"))
    assert table[1] == "gfx908 1 file 1 file could not be read"


def test_html_narrow_viewport_keeps_stale_counts_visible(show):
    page = show(build_two_file_report(), viewport={"width": 390, "height": 800})
    boxes = [cell.bounding_box() for cell in page.locator("td.stale, #rows .badge.stale").all()]
    assert len(boxes) == 5
    assert all(box["width"] > 0 and box["x"] + box["width"] <= 390 for box in boxes)


def test_html_copy_button_works_with_keyboard(show):
    page = show(build_stale_report(), permissions=["clipboard-read", "clipboard-write"])
    command = page.locator(".command pre").first
    page.locator(".finding summary").nth(1).focus()
    page.keyboard.press("Tab")
    expect(command).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".command button").first).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == command.text_content()


def test_html_diff_lists_and_filters_added_and_removed_kernels(show, tmp_path):
    new = copy_source(tmp_path / "new")
    (new / "src/kernels/ScaleTensor.cl").rename(new / "src/kernels/Rescale.cl")
    edit_file(new / "src/ocl/tensorocl.cpp", "ScaleTensor.cl", "Rescale.cl")
    page = show(["diff", SOURCE, new])
    expect(page.locator("#rows tbody .badge")).to_have_text(["added", "removed"])
    expect(search_page(page, "rescale")).to_have_text("1 change, 0 findings")
    search_page(page, "")
    page.get_by_label("Change").first.select_option("removed")
    expect(page.locator("#rows tbody .name")).to_have_text(["ScaleTensor.cl"])
