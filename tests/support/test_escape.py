import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdbcheck.support.escape import (
    escape_unprintable,
    format_path_argument,
    format_shell_command,
    quote_shell_argument,
)
from tests.helpers.tools import require_tool
from tests.report.samples import UNSAFE_TEXT


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("plain_name \u00e9 <&>", "plain_name \u00e9 <&>"),
        ("a\nb\r\tc", r"a\nb\r\tc"),
        ("\x1b[31m\x00\x7f", r"\x1b[31m\x00\x7f"),
        ("\x9b\u202e\u2028", r"\u009b\u202e\u2028"),
        (b"caf\xe9".decode(errors="surrogateescape"), r"caf\xe9"),
        ("\ud800\U000e0001", r"\ud800\U000e0001"),
    ],
)
def test_escape_control_characters_become_visible(text, shown):
    assert escape_unprintable(text) == shown


@given(st.text(st.characters(exclude_categories=())))
def test_escape_any_text_is_printable_and_idempotent(text):
    shown = escape_unprintable(text)
    assert shown.encode().decode().isprintable()
    assert escape_unprintable(shown) == shown


def test_shell_command_arguments_round_trip_through_bash(tmp_path):
    arguments = ["plain", "", "two words", "it's", "back\\slash\n7", UNSAFE_TEXT.replace("\0", "")]
    command = format_shell_command(["printf", r"%s\0", *arguments])
    assert command.isprintable()
    output = subprocess.check_output([require_tool("bash"), "-c", command], cwd=tmp_path)
    assert output.split(b"\0")[:-1] == [os.fsencode(argument) for argument in arguments]
    assert not list(tmp_path.iterdir())


def test_shell_argument_without_special_characters_is_unquoted():
    assert quote_shell_argument("db/gfx942.kdb") == "db/gfx942.kdb"


def test_shell_path_with_leading_dash_gets_prefix():
    assert [format_path_argument("-o.kdb"), format_path_argument("a.kdb")] == ["./-o.kdb", "a.kdb"]
