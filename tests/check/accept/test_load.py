import codecs
from datetime import date
from pathlib import Path

import pytest

from kdbcheck.check.accept.load import load_accept_list
from kdbcheck.support.errors import KdbcheckError

SAMPLE = Path(__file__).with_name("schema-1.toml")
ENTRIES = [
    (
        "argument-mismatch",
        "plain_conv_*",
        None,
        "Rebuilt next week, déjà signalé",
        date(2030, 1, 31),
    ),
    ("unused-row", None, "Gone.cl", "Kept for the previous release, which shares this file.", None),
    ("undecided", "gemm_[fw]*", "gemm_*.s", "Compared by reading the launch", date(2031, 6, 30)),
]
VALID_ENTRY = '[[accept]]\nrule = "undecided"\nkernel = "k"\nreason = "Known"\n'


def load_entries(path):
    return [
        (e.rule, e.kernel, e.kernel_file, e.acceptance.reason, e.acceptance.expires)
        for e in load_accept_list(path)
    ]


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "accept.toml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def test_load_stored_sample_returns_all_entries():
    assert load_entries(SAMPLE) == ENTRIES
    assert [entry.source.line for entry in load_accept_list(SAMPLE)] == [5, 11, 18]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.encode("latin-1"),
        lambda text: "\n\n" + text.replace("\n", "  \n\n").rstrip(),
    ],
    ids=["bom", "crlf", "cr", "utf-16", "utf-16-be", "latin-1", "blank-lines"],
)
def test_load_any_encoding_or_line_ending_returns_same_entries(saved, resave):
    assert load_entries(saved(resave(SAMPLE.read_text("utf-8")))) == ENTRIES


@pytest.mark.parametrize("text", ["", "# All mended.\n", "accept = []\n"])
def test_load_empty_list_returns_no_entries(saved, text):
    assert load_entries(saved(text)) == []


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (
            VALID_ENTRY + VALID_ENTRY.replace("reason", "reasn"),
            8,
            "unknown key `reasn`. Change it to `reason`",
        ),
        (VALID_ENTRY + VALID_ENTRY.replace("kernel", "Kernel"), 7, "Change it to `kernel`"),
        (VALID_ENTRY + "colour = 1\n", 5, "The keys are rule, kernel"),
        (VALID_ENTRY + "[accept.more]\nx = 1\n", 5, "unknown key `more`"),
        (VALID_ENTRY + VALID_ENTRY.replace("[accept]", "[acept]"), 5, "Change it to `accept`"),
        (VALID_ENTRY.replace("[[accept]]", "\n[accept]"), 2, "Start each entry with [[accept]]"),
        (VALID_ENTRY.replace("[[accept]]", "#"), 2, "Start each entry with [[accept]]"),
        (
            VALID_ENTRY + VALID_ENTRY.replace("undecided", "argument_mismatch"),
            6,
            "to `argument-mismatch`",
        ),
        (VALID_ENTRY.replace("undecided", "zzz"), 2, "`kdbcheck explain` lists"),
        (VALID_ENTRY.replace("undecided", "accept-expired"), 2, "cannot be accepted"),
        (VALID_ENTRY + VALID_ENTRY.replace("reason", "# reason"), 5, "has no `reason`"),
        (VALID_ENTRY.replace("Known", "  "), 4, "`reason` is empty"),
        (VALID_ENTRY.replace("rule", "# rule"), 1, "has no `rule`"),
        (VALID_ENTRY.replace("kernel", "# kernel"), 1, "neither `kernel` nor `kernel_file`"),
        (VALID_ENTRY.replace('"k"', '["a", "b"]'), 3, "`kernel` is not a string"),
        (VALID_ENTRY + 'expires = "01/02/2030"\n', 5, "`expires` is not a date: 01/02/2030"),
        (VALID_ENTRY + "expires = 2030\n", 5, "`expires` is not a date"),
        (VALID_ENTRY + "expires = 2030-02-30\n", 5, "not valid TOML"),
        (VALID_ENTRY + 'rule = "again"\n', 5, "not valid TOML"),
        (VALID_ENTRY.replace('"Known"', "\u201cKnown\u201d"), 4, "curly quotes"),
        (VALID_ENTRY.replace("kernel ", "kernel\u00a0"), 3, "no-break"),
        (f"```toml\n{VALID_ENTRY}```\n", 1, "Markdown"),
        (VALID_ENTRY.replace('"Known"', '"""Known'), 4, "not valid TOML"),
        ("\nschema = 2\nnewer = true\n", 2, "upgrade kdbcheck"),
        ("x = " + "[" * 5000, 1, "not valid TOML"),
        # A header or a key inside a string is neither.
        (VALID_ENTRY.replace('"Known"', '"""\n[[accept]]\nknl = 1\n"""') + "knl = 1\n", 8, "`knl`"),
        (
            'accept = [\n{rule = "undecided", kernel = "a", reason = "x"},\n{rule = "zzz"},\n]\n',
            3,
            "unknown rule",
        ),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_load_invalid_entry_reports_line(saved, text, line, words):
    with pytest.raises(KdbcheckError) as raised:
        load_accept_list(saved(text))
    assert f"accept.toml, line {line}: " in str(raised.value)
    assert words in str(raised.value)


def test_load_missing_file_reports_path(tmp_path):
    with pytest.raises(KdbcheckError, match=r"cannot read the accept list .*absent\.toml"):
        load_accept_list(tmp_path / "absent.toml")
