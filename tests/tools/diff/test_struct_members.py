"""Unions and multidimensional arrays in the struct that the fixture passes by value."""

import pytest

UNION = "union { int i; float f; } u;"


def add_members(members):
    return "src/kernels/strides.hpp", "of[N];", f"of[N]; {members}"


@pytest.mark.parametrize(
    ("before", "after", "expected_exit_code"),
    [
        (f"{UNION} int a[4]; int b[4];", f"{UNION} int a[5]; int b[3];", 1),
        (f"{UNION} int a; float b;", f"{UNION} float b; int a;", 1),
        (f"{UNION} int a;", f"{UNION} float a;", 1),
        (f"{UNION} int a;", f"int a; {UNION}", 1),
        (f"{UNION} int a;", f"{UNION} int renamed;", 0),
        (f"{UNION} int a;", "union { float f; int i; short s; } u; int a;", 0),
        ("int a[4];", "union { int a[4]; float f[4]; } u;", 0),
        ("int a[2][4];", "int a[4][2];", 1),
        ("int a[2][2][3];", "int a[2][3][2];", 1),
        ("struct { int v[4]; } a[2];", "struct { int v[2]; } a[4];", 1),
        ("int a[2][4];", "int renamed[2][4];", 0),
        ("int a[2][4];", "int a[8];", 0),
    ],
)
def test_diff_of_edited_members_is_breaking_only_if_one_moves_or_changes_type(
    diff, tree, before, after, expected_exit_code
):
    exit_code, changes = diff(tree("old", add_members(before)), tree("new", add_members(after)))
    assert exit_code == expected_exit_code
    assert "invoker-disagrees-with-kernel" not in {each["rule"] for each in changes}
