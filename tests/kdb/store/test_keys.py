import pytest

from kdbcheck.kdb.store.keys import parse_options, split_object_name
from kdbcheck.model.kdb_name import KdbName, parse_kdb_name


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("a.cpp.o", ("a.cpp", ".o")),
        ("a.s.obj", ("a.s", ".obj")),
        ("a.cl", ("a.cl", "")),
        ("a.O", ("a.O", "")),
    ],
)
def test_split_object_name_returns_source_name_and_suffix(name, parts):
    assert split_object_name(name) == parts


@pytest.mark.parametrize(
    ("options", "defines"),
    [
        (" -DA=1 -DB -D C=x=y -O3", {"A": "1", "B": "", "C": "x=y"}),
        ("-Wa,-defsym,a=1 -Wa,-defsym,b=2,-defsym,c=3", {"a": "1", "b": "2", "c": "3"}),
        ("-DA=1 -DA=2 -DB=1 -UB", {"A": "2"}),
        ('-DT="unsigned int" -DU=1', {"T": '"unsigned int"', "U": "1"}),
        ("-DA=it's -DB=1", {"A": "it's", "B": "1"}),
        ("-Wa,-defsym -D", {}),
    ],
)
def test_parse_options_extracts_defines(options, defines):
    assert parse_options(options).defines == defines


@pytest.mark.parametrize(
    ("options", "processor"),
    [
        (" -mcpu=gfx942", "gfx942"),
        ("-O2 -mcpu=gfx90a:sramecc+:xnack-", "gfx90a"),
        ("-mcpu=gfx900 -mcpu=gfx906", "gfx906"),
        ("-mcpu=gfx942", "gfx942"),
        (" -mcpu=gfx942 ", "gfx942"),
        (" -mcpu=gfx942 -O2", "gfx942"),
        (" -mcpu=", None),
        ("", None),
    ],
)
def test_parse_options_uses_last_mcpu_as_processor(options, processor):
    assert parse_options(options).processor == processor


@pytest.mark.parametrize(
    ("file_name", "expected"),
    [
        ("gfx942.kdb", KdbName("gfx942")),
        ("gfx1030.kdb.bz2", KdbName("gfx1030")),
        ("gfx906_60.ukdb", KdbName("gfx906", 60)),
        ("gfx1030_36.kdb", KdbName("gfx1030", 36)),
        ("gfx90878.kdb", KdbName("gfx908", 120)),
        ("gfx90a6e.kdb", KdbName("gfx90a", 110)),
        ("gfx942130.ukdb", KdbName("gfx942", 304)),
        ("gfx90a_xnack68.kdb", KdbName("gfx90a", 104, xnack=True)),
        ("gfx906_xnack_64.kdb", KdbName("gfx906", 64, xnack=True)),
        ("gfx1470100.kdb", KdbName("gfx1470", 256)),
    ],
)
def test_kdb_name_standard_file_name_round_trips(file_name, expected):
    assert parse_kdb_name(file_name) == expected
    assert expected.stem == file_name.partition(".")[0]


@pytest.mark.parametrize("name", ["pruned.kdb", "gfx942.db", "gfx942-old.kdb", "gfx94.kdb"])
def test_kdb_name_nonstandard_file_name_returns_none(name):
    assert parse_kdb_name(name) is None
