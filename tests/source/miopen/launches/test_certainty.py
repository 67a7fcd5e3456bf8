import pytest

from tests.helpers.host import format_sizes, read_solver

EITHER = "if({}) k(params.x); else k(params.x, 1);"
NAME = 'info.kernel_name = {} ? "A" : "B";'


def get_uncertain_launches(result):
    assert result.reasons == []
    return {
        (launch.kernel, format_sizes(launch.signature))
        for launch in result.launches
        if launch.doubt
    }


@pytest.mark.parametrize(
    "condition",
    [
        "problem.Is2d()",
        "params.mode % 3 == 1",
        "params.count > problem.n",
        "problem.n * problem.rank / 4 == 77",
        "On(MIOPEN_DEBUG_X)",
    ],
)
def test_branch_on_inputs_or_settings_is_certain(condition):
    assert get_uncertain_launches(read_solver(invoke=EITHER.format(condition))) == set()


@pytest.mark.parametrize("argument", ["MIOPEN_DEBUG_X()", "MIOPEN_DEBUG_X{}"])
def test_branch_on_setting_read_through_static_method_is_certain(argument):
    accessors = """
        bool IsSet(const char* name) { return std::getenv(name) != nullptr; }
        template <class T> bool IsOn(T) { return IsSet(T::value()); }
    """
    result = read_solver(invoke=EITHER.format(f"IsOn({argument})"), before=accessors)
    assert get_uncertain_launches(result) == set()


@pytest.mark.parametrize("condition", ["Elsewhere(problem)", "flag", "7.9 / 2 > 3"])
def test_branch_on_unsupported_condition_is_uncertain_on_both_sides(condition):
    result = read_solver(invoke=EITHER.format(condition), before="bool flag = true;")
    assert get_uncertain_launches(result) == {("K", "p"), ("K", "p 4")}


@pytest.mark.parametrize(
    "condition",
    [
        "problem.n * 0 == 0",
        "problem.n % 2 < 2",
        "problem.n + 1l != problem.n",
        "(problem.n & 1) != 2",
    ],
)
def test_tautological_condition_makes_else_branch_uncertain(condition):
    assert get_uncertain_launches(read_solver(invoke=EITHER.format(condition))) == {("K", "p 4")}


def test_catch_of_uncertain_throw_is_uncertain():
    invoke = "try { if(Elsewhere()) throw 1; k(1); } catch(...) { k(params.x); }"
    assert ("K", "p") in get_uncertain_launches(read_solver(invoke=invoke))


def test_branch_forced_by_input_is_certain():
    result = read_solver(invoke=EITHER.format("problem.Is2d() || Elsewhere()"))
    assert get_uncertain_launches(result) == {("K", "p 4")}


def test_launch_after_throwing_check_is_certain():
    assert (
        get_uncertain_launches(read_solver(invoke="k(1); if(Elsewhere()) throw 1; k(params.x);"))
        == set()
    )


def test_unknown_kernel_index_makes_all_candidates_uncertain():
    build = 'result.construction_params.push_back(info); info.kernel_name = "L";'
    result = read_solver(build, "handle.Run(kernels[Elsewhere()])(params.x);")
    assert get_uncertain_launches(result) == {("K", "p"), ("L", "p")}


def test_conditions_overlapping_only_on_unnamed_values_are_uncertain():
    result = read_solver(NAME.format("problem.rank != 3"), EITHER.format("problem.rank == 2"))
    assert get_uncertain_launches(result) == {("A", "p 4")}


def test_conditions_overlapping_on_named_value_are_certain():
    result = read_solver(NAME.format("problem.rank == 3"), EITHER.format("problem.rank == 2"))
    assert ("A", "p 4") not in get_uncertain_launches(result)


@pytest.mark.parametrize(
    ("name_condition", "layout_condition"),
    [
        ("problem.n == 4", "problem.rank == 2"),
        ("problem.Is2d()", "params.mode == 4"),
        ("problem.Is2d()", "params.count > 8"),
    ],
)
def test_name_and_layout_chosen_by_two_inputs_are_uncertain(name_condition, layout_condition):
    result = read_solver(NAME.format(name_condition), EITHER.format(layout_condition))
    assert get_uncertain_launches(result) == {("A", "p"), ("A", "p 4"), ("B", "p"), ("B", "p 4")}


def test_two_layouts_of_one_call_chosen_by_another_input_are_uncertain():
    invoke = "auto run = [&](auto x) { k(x); }; if(params.mode == 4) run(1); else run(1l);"
    result = read_solver(NAME.format("problem.Is2d()"), invoke)
    assert get_uncertain_launches(result) == {("A", "4"), ("A", "8"), ("B", "4"), ("B", "8")}


def test_name_and_layout_chosen_by_overlapping_ranges_of_one_input_are_certain():
    result = read_solver(NAME.format("problem.rank < 2"), EITHER.format("problem.rank <= 2"))
    assert ("B", "p") in result.resolved - get_uncertain_launches(result)


@pytest.mark.parametrize(
    ("layout_condition", "expected"),
    [
        ('StartsWith(device, "gfx90")', {("A", "p 4"), ("B", "p"), ("B", "p 4")}),
        ('device == "gfx1201"', {("A", "p"), ("A", "p 4"), ("B", "p 4")}),
        ('StartsWith(device, "gfx1")', {("A", "p"), ("B", "p"), ("B", "p 4")}),
    ],
)
def test_prefixes_of_one_unknown_string_are_related(layout_condition, expected):
    before = """struct Context { std::string device; };
        bool StartsWith(const std::string& text, const std::string& prefix);"""
    build = "const auto device = context.device;" + NAME.format('StartsWith(device, "gfx12")')
    assert read_solver(build, EITHER.format(layout_condition), before).resolved == expected


def test_workgroup_size_under_uncertain_condition_is_unknown():
    assert read_solver("info.l_wk = {Elsewhere() ? 64 : 512};").only.work_group_sizes == ()


def test_name_with_computed_number_and_two_layouts_is_uncertain():
    build = 'info.kernel_name = "K" + std::to_string(problem.n);'
    result = read_solver(build, EITHER.format("problem.Is2d()"))
    assert get_uncertain_launches(result) == {("K*", "p"), ("K*", "p 4")}
