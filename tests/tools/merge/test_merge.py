from dataclasses import replace

import pytest

from tests.helpers import AFTER_KDB, BEFORE_KDB, SOURCE, read_rows, write_kdb

OLD, NEW = read_rows(BEFORE_KDB), read_rows(AFTER_KDB)


@pytest.fixture
def merge(kdbcheck, tmp_path):
    """Return a function that merges one user cache per list of rows.

    It returns the command's result and the merged rows, in an order independent of the file's.
    """

    def run_merge(*caches, flags=(), name="gfx942130.ukdb", output="gfx942.kdb"):
        for number, rows in enumerate(caches):
            write_kdb(tmp_path / f"nodes/{number}" / (name if number else "gfx942.kdb"), rows, True)
        result = kdbcheck("merge", tmp_path / "nodes", *flags, "-o", tmp_path / output)
        rows = read_rows(tmp_path / output) if (tmp_path / output).exists() else None
        return result, rows and sorted(rows, key=[*NEW, *OLD, *rows].index)

    return run_merge


def test_merge_equal_rows_are_deduplicated_and_pass_scan(merge, kdbcheck, tmp_path):
    result, rows = merge(NEW[:5], NEW[3:])
    assert (result.exit_code, rows, "warning" in result.stderr) == (0, NEW, False)
    assert kdbcheck("scan", tmp_path / "gfx942.kdb", "--source", SOURCE, "--strict").exit_code == 0


def test_merge_conflict_keeps_later_row_and_names_both_files(merge):
    result, rows = merge(OLD[:1], NEW)
    assert (result.exit_code, rows) == (0, NEW)
    (warning,) = (line for line in result.stderr.splitlines() if line.startswith("warning"))
    assert all(
        fragment in warning for fragment in ("gfx942.kdb", "gfx942130.ukdb", "direct_conv.cpp.o")
    )


def test_merge_with_host_drops_later_stale_row(merge):
    result, rows = merge(NEW[:1], OLD, flags=("--source", SOURCE))
    assert (result.exit_code, rows) == (0, [NEW[0], *NEW[2:]])
    assert "Left out rows 1 and 2 (direct_conv.cpp.o)" in result.stderr


def test_merge_unreadable_row_is_dropped(merge):
    result, rows = merge(NEW, [replace(NEW[0], code=b"damaged")])
    assert (rows, "unreadable" in result.stderr) == (NEW, True)


def test_merge_undecided_rows_are_kept_and_exit_3(merge):
    result, rows = merge(NEW, flags=("--rocm", "99.0.0"))
    assert (result.exit_code, rows, "7 undecided rows" in result.stderr) == (3, NEW, True)


@pytest.mark.parametrize(
    ("processor", "keywords"),
    [
        ("gfx942", {"name": "gfx90a68.ukdb"}),
        ("gfx942", {"name": "gfx942_xnack130.ukdb"}),
        ("gfx942", {"output": "gfx90a.kdb"}),
        ("gfx90a", {"name": "renamed.ukdb"}),
    ],
)
def test_merge_mixed_architectures_are_rejected(merge, processor, keywords):
    other = replace(NEW[0], options=NEW[0].options.replace("gfx942", processor))
    result, rows = merge(NEW, [other], **keywords)
    assert (result.exit_code, rows, "architecture" in result.stderr) == (2, None, True)


def test_merge_without_valid_rows_writes_nothing(merge):
    result, rows = merge(OLD[:2], flags=("--source", SOURCE))
    assert (result.exit_code, rows) == (2, None)


def test_merge_output_equal_to_input_is_rejected(kdbcheck, tmp_path):
    kdb = write_kdb(tmp_path / "gfx942.kdb", OLD)
    assert kdbcheck("merge", kdb, AFTER_KDB, "-o", kdb, "--force").exit_code == 2
    assert read_rows(kdb) == OLD
