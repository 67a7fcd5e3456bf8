"""The examples of docs/contributing.md work."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from kdbcheck.check.rules import wrong_isa
from kdbcheck.kdb.codeobject.read import read_binary
from kdbcheck.source.cpp.interpreter.calls import METHODS
from tests.helpers import read_code_object
from tests.helpers.manual import find_code_blocks, get_section, read_page

GUIDE = read_page("contributing.md")


def test_guide_example_test_fails_until_model_is_added():
    test, model = find_code_blocks(get_section(GUIDE, "Modelling a MIOpen call"), "python")
    defined = {}
    exec(test, defined)
    check = defined["test_compile_in_invoker_is_resolved"]
    with pytest.raises(AssertionError):
        check()
    try:
        exec(model, {})
        check()
    finally:
        del METHODS["Handle.Compile"]


def test_guide_example_rule_fires_only_on_dynamic_stack():
    (example,) = find_code_blocks(get_section(GUIDE, "Adding a rule"), "python")
    defined = dict(vars(wrong_isa))  # The example leaves out the imports that such a rule has.
    exec(example, defined)
    static_stack_kernel = read_binary(read_code_object("scale-gfx90a")).objects[0].kernels[0]
    deep = replace(
        static_stack_kernel,
        name="deep",
        resources=replace(static_stack_kernel.resources, dynamic_stack=True),
    )
    findings = defined["RULE"].check_binary(SimpleNamespace(kernels=(static_stack_kernel, deep)))
    assert [(finding.rule, finding.kernel) for finding in findings] == [("dynamic-stack", "deep")]
