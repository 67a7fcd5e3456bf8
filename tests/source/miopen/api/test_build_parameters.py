from kdbcheck.model.contract.launch import Define
from tests.helpers.host import read_solver


def test_build_parameters_record_define_values_and_presence():
    options = read_solver("""
        auto parameters = KernelBuildParameters{
            {"FLAT", static_cast<int>(problem.Is2d())}, {"N", problem.n}, {"TYPE", "float"},
            {kbp::Option{}, "mcumode"}};
        if(problem.n > 4) parameters.Define("LARGE");
        info.comp_options = parameters.GenerateFor(kbp::HIP{}) + " -Wa,-defsym,ASM=5";
    """).only.options
    assert options.complete
    assert (options.flags, options.order) == (("-mcumode",), "FLAT N TYPE -mcumode ASM")
    assert options.defines == (
        Define("ASM", True, ("5",)),
        Define("FLAT", True, ("0", "1")),
        Define("LARGE", False, ("",)),
        Define("N", True, None),
        Define("TYPE", True, ("float",)),
    )


def test_options_follow_path_to_each_launch():
    result = read_solver(
        'info.comp_options = "-DFLAT=" + std::to_string(problem.Is2d());',
        "if(problem.Is2d()) k(1); else k(1, 2);",
    )
    values = {
        len(launch.signature.args): launch.options.defines[0].values for launch in result.launches
    }
    assert values == {1: ("1",), 2: ("0",)}


def test_build_macro_in_options_is_single_unknown_value():
    options = read_solver('info.comp_options = "-DA=" + std::to_string(FROM_CMAKE);').only.options
    assert (options.defines, options.complete) == ((Define("A", True, None),), True)


def test_options_with_unknown_text_are_incomplete():
    options = read_solver('info.comp_options = "-DA=1 " + vendor::Flags();').only.options
    assert (options.defines, options.complete) == ((Define("A", True, ("1",)),), False)


def test_data_type_whose_options_throw_has_no_launch():
    helper = """std::string Options(miopenDataType_t type) {
        switch(type) { case miopenHalf: return "-DHALF"; default: MIOPEN_THROW("no"); }
    }"""
    invoke = "visit_float(problem.type, [&](auto as_float) { k(as_float(params.alpha)); });"
    assert read_solver("info.comp_options = Options(problem.type);", invoke, helper).resolved == {
        ("K", "2")
    }
