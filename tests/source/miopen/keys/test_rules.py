from dataclasses import replace

import pytest

from kdbcheck.model.contract.keys import KeyRules
from kdbcheck.source.miopen.keys import read_key_rules, read_version
from kdbcheck.source.repository.tree import DirectoryTree, open_tree
from kdbcheck.support.cache import Cache
from tests.helpers import SOURCE, copy_source, edit_file

DEVICE = 'options += " -mcpu=" + this->GetTargetProperties().Name();'
BY_KIND = f"""if(file.extension() == ".mlir") {{ }}
    else if(EndsWith(file, ".s")) options += " -mcpu=" + LcOptionTargetStrings{{target}}.targetId;
    else {{ {DEVICE} }}"""
SWITCHED = f'#if PLAIN_KEYS\nif(!EndsWith(file, ".mlir")) {DEVICE}\n#else\n{BY_KIND}\n#endif'


@pytest.fixture
def tree_of(tmp_path):
    def make_tree(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return DirectoryTree(tmp_path, "")

    return make_tree


@pytest.mark.parametrize(
    ("body", "header", "expected"),
    [
        ("", "", (False, False, False)),
        (DEVICE, "", (True, True, False)),
        (f'if((!EndsWith(file, ".x")) && file.extension() != ".mlir") {DEVICE}', "",
         (True, False, False)),
        ('auto kept = options; options = kept + " -mcpu=" + GetDeviceName();', "",
         (True, True, False)),
        (BY_KIND, "", (True, False, True)),
        (SWITCHED, "#define PLAIN_KEYS 1 // for now", (True, False, False)),
        (SWITCHED, "#define PLAIN_KEYS 0", (True, False, True)),
        (SWITCHED, "#cmakedefine01 PLAIN_KEYS", (None, False, None)),
        (f"if(enabled()) {DEVICE}", "", (None, None, None)),
        (f"{DEVICE} Normalise(options);", "", (None, None, None)),
        (f"{DEVICE} auto& same = options; same += Version();", "", (None, None, None)),
        (f'{DEVICE} options += " -O3";', "", (None, None, None)),
        (f'if(EndsWith(file, "_fast.cl")) {DEVICE}', "", (None, False, False)),
        (f"{DEVICE} LoadBinary(target, other, options);", "", (None, None, None)),
        (f"auto early = LoadBinary(file, options, @); {DEVICE}", "", (None, None, None)),
        pytest.param("options += options;" * 40, "", (None, None, None), id="doubling"),
        (f'if(file.extension() == ".cl") {DEVICE}', "", (None, False, False)),
    ],
)  # fmt: skip
def test_key_suffix_rules_follow_load_program(tree_of, body, header, expected):
    handle = f"""#include <miopen/handle.hpp>
    Program Handle::LoadProgram(const fs::path& file, std::string options, bool attach) const {{
        this->impl->set_ctx();
        {body}
        auto code = miopen::LoadBinary(this->GetTargetProperties(), Units(), file, options);
        options += " later";
    }}"""
    tree = tree_of({"src/hip/handlehip.cpp": handle, "src/include/miopen/switches.hpp": header})
    rules = read_key_rules(tree, Cache())
    assert (rules.mcpu_suffix, rules.mlir_mcpu_suffix, rules.assembly_target_id) == expected


@pytest.mark.parametrize(
    ("name", "hashed"),
    [
        ('(is_text ? miopen::md5(name) : name) + ".o"', True),
        ('name + ".o"', False),
        ("make_object_file_name(name)", False),
        ("RowName(name)", None),
    ],
)
def test_hashed_names_rule_follows_load_binary(tree_of, name, hashed):
    text = f"Path Other() {{ return md5(args); }}\nBlob LoadBinary() {{ auto row = {name}; }}"
    assert read_key_rules(tree_of({"src/binary_cache.cpp": text}), Cache()).hashed_names is hashed


OPTION = 'option( CLIP "Saturate (or not)" ON)'
PASSED = 'kbp = {{"CLIP", CLIP}};'


@pytest.mark.parametrize(
    ("cmake", "host", "value"),
    [
        (OPTION, PASSED, "1"),
        (f"# {OPTION}\n" + OPTION.replace("ON", "Off"), PASSED, "0"),
        (OPTION, 's << " -DCLIP=" << CLIP; t += " -DCLIP=" + std::to_string(CLIP);', "1"),
        (OPTION, 'const int clip = CLIP; Defsym(out, "CLIP", clip); s += " -DCLIP=1";', "1"),
        (OPTION, 'if(CLIP) kbp.Define("CLIP"); // "-DCLIP=0"', "1"),
        (OPTION, PASSED + 's += " -DCLIP" + std::to_string(CLIP);', "1"),
        (OPTION, PASSED + 's += " -DCLIP=0";', None),
        (OPTION, PASSED + 's += " -DCLIP=" + std::to_string(problem.clip);', None),
        (OPTION, 'kbp = {{"CLIP", CLIP && is_fp8}};', None),
        (OPTION, 'int clip = CLIP; clip = 0; kbp = {{"CLIP", clip}};', None),
        (OPTION, "#undef CLIP\n" + PASSED, None),
        (OPTION, "#ifndef CLIP\n#define CLIP 1\n#endif\n" + PASSED, "1"),
        (OPTION, "#define CLIP 0\n" + PASSED, None),
        (OPTION, "bool unkeyed = CLIP;", None),
        (OPTION.replace("ON", "OFF"), 'kbp.Define("CLIP");', None),
        (OPTION.replace("ON", "${DEFAULT}"), PASSED, None),
        (f"if(WIN32)\n{OPTION}\nendif()", PASSED, None),
        (f"{OPTION}\nset(CLIP OFF)", PASSED, None),
    ],
)
def test_build_constant_is_known_only_if_always_passed_unchanged(tree_of, cmake, host, value):
    config = "#cmakedefine01 CLIP"
    tree = tree_of({"src/CMakeLists.txt": cmake, "src/a.cpp": host, "include/config.h.in": config})
    assert dict(read_key_rules(tree, Cache()).build_constants).get("CLIP") == value


def test_key_rules_cache_is_invalidated_by_source_edit(tmp_path):
    cache, source = Cache(tmp_path / "cache"), copy_source(tmp_path / "miopen")
    constants = (("MIOPEN_FP8_CLIPPING", "1"), ("MIOPEN_USE_RNE_BFLOAT16", "1"))
    rules = KeyRules(True, False, False, False, constants)
    assert read_key_rules(open_tree(source), cache) == rules
    assert read_key_rules(open_tree(SOURCE), cache) == rules
    edit_file(source / "src/hip/handlehip.cpp", '!= ".mlir"', '!= ".other"')
    assert read_key_rules(open_tree(source), cache) == replace(rules, mlir_mcpu_suffix=True)


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("# rocm_setup_version(VERSION 1.0.0)\nrocm_setup_version(VERSION 3.00.0)", "3.0.0"),
        ("cmake_minimum_required(VERSION 3.15.0)\nproject(MIOpen VERSION 3.5.1)", "3.5.1"),
        ("rocm_setup_version(VERSION ${ELSEWHERE})", None),
    ],
)
def test_version_is_read_from_cmake(tree_of, text, version):
    assert read_version(tree_of({"CMakeLists.txt": text})) == version


@pytest.mark.parametrize(
    ("revision", "target_id", "hashed", "bias"),
    [
        ("rocm-5.0.0", False, True, None),
        ("rocm-6.0.2", False, True, "1"),
        ("2b24dd568^", False, False, "1"),
        ("2b24dd568", True, False, "1"),
        ("833a94a47^", True, False, "1"),
        ("833a94a47", False, False, "1"),
        ("580e97a58", False, False, "0"),
    ],
)
def test_key_rules_of_real_revisions_match_history(miopen_git, revision, target_id, hashed, bias):
    rules = read_key_rules(open_tree(miopen_git, revision), Cache())
    assert replace(rules, build_constants=()) == KeyRules(True, False, target_id, hashed)
    assert dict(rules.build_constants).get("MIOPEN_FP8_IEEE_EXPONENT_BIAS") == bias
