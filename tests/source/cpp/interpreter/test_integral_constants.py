import pytest

from tests.helpers.host import read_solver


@pytest.mark.parametrize(
    ("constant", "expected"),
    [
        ("std::integral_constant<int, 3>", "16"),
        ("std::bool_constant<true>", "8"),
        ("std::true_type", "8"),
        ("std::false_type", "4"),
    ],
)
def test_integral_constant_passed_to_a_generic_lambda_has_its_value(constant, expected):
    launch = "k(std::array<int, decltype(rank)::value + 1>{});"
    result = read_solver(invoke=f"[&](auto rank) {{ {launch} }}({constant}{{}});")
    assert result.resolved == {("K", expected)}


def test_member_type_of_decltype_is_resolved():
    before = "struct Traits { using Index = short; };"
    result = read_solver(invoke="Traits t; k(decltype(t)::Index{});", before=before)
    assert result.resolved == {("K", "2")}
