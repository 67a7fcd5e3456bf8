"""Refactorings of a launch. Each yields the correct arguments, or is unresolved."""

import pytest

from tests.helpers.host import format_sizes, read_kernel_names, read_solver

VECTOR = "std::vector<OpKernelArg> a; a.emplace_back(1); "
HELPERS = """
using Args = std::vector<OpKernelArg>;
template <class... A> void AsInts(KernelInvoke k, A... a) { k(static_cast<int>(a)...); }
template <class... A> auto Folded(A... a) { Args v; (v.emplace_back(a), ...); return v; }
template <class... A> auto Listed(A... a) { return Args{OpKernelArg(a)...}; }
template <class... A> void Forward(KernelInvoke k, A... a) { k(a...); }
template <class T> Args& operator<<(Args& v, T t) { v.emplace_back(t); return v; }
auto& Itself(Args& v) { return v; }
struct Builder { Args v; template <class T> Builder& Add(T t) { v.push_back(t); return *this; } };
struct Borrower { Args& v; void Add(double d) const { v.push_back(d); } };
struct Pointer { Args* v; void Add(double d) const { v->push_back(d); } };
std::array<long, 2> Strides();
enum class Flags : uint8_t { a, b };
Flags operator|(Flags, Flags);
struct Negated { char c; long operator-() const; };
struct Base { long a; long Get(long); };
struct Derived : Base { long b; using Base::Get; int Get(int); };
struct Hiding : Base { int Get(long); };
struct Loose { char a; double b __attribute__((packed)); };
struct alignas(double) Aligned { char a; };
struct Padded { Padded() {} double d; int i; };
struct InPadding : Padded { int j; };
auto Widened(int a) -> decltype(a + 1L) { return a; }
template <class T> auto ByKind(T) {
    if constexpr(std::is_integral_v<T>) return 1L; else return 1.f;
}
template <class T> constexpr T one = 1;
int Promoted(int);
long Promoted(long);
using Wide = long;
enum Large { large = 1LL << 40 };
#define CALL(first, ...) k(first, ##__VA_ARGS__)
#define CALL_20(first, ...) k(first __VA_OPT__(,) __VA_ARGS__)
#define ALIAS CALL
#if not defined(NOWHERE) and 1
using Chosen = long;
#else
using Chosen = int;
#endif
#if ONLY_THE_BUILD_KNOWS
const int either = 1;
int Either() { return 1; }
void Go(KernelInvoke k) { k(1); }
#else
const long either = 1;
long Either() { return 1; }
void Go(KernelInvoke k) { k(1L); }
#endif
"""


@pytest.mark.parametrize(
    ("invoke", "expected"),
    [
        ("std::apply(k, std::make_tuple(params.x, 1.0));", "p 8"),
        ("std::apply([&](auto... a) { k(a...); }, std::make_tuple(params.x, 1.0));", "p 8"),
        ("std::apply(k, std::tuple_cat(std::make_pair(1, 1.0), std::tuple{1}));", "4 8 4"),
        ("std::invoke(k, params.x, 1);", "p 4"),
        ("AsInts(k, 1L, 1.0);", "4 4"),
        ("k(Folded(1.0, 1));", "8 4"),
        ("k(Listed(1.0, 1));", "8 4"),
        (VECTOR + "a.emplace(a.begin(), 1.0); k(a);", "8 4"),
        (VECTOR + "a.emplace_back(1.0); a.erase(a.begin()); k(a);", "8"),
        (VECTOR + "a.insert(a.end(), 2, 1.0); k(a);", "4 8 8"),
        (VECTOR + "a.assign({1.0, 1}); k(a);", "8 4"),
        (VECTOR + "a.emplace_back(0) = 1.0; k(a);", "4 8"),
        (VECTOR + "const auto& seen = a; a.emplace_back(1.0); k(seen);", "4 8"),
        (VECTOR + "a << 1.0 << 'c'; k(a);", "4 8 1"),
        (VECTOR + "Itself(a).emplace_back(1.0); k(a);", "4 8"),
        (VECTOR + "for(auto each : Strides()) a.emplace_back(each); k(a);", "4 8 8"),
        ("Builder b; b.Add(1).Add(1.0); k(b.v);", "4 8"),
        ("k(Flags::a | Flags::b, -Negated{});", "1 8"),
        ("k(Derived{}.Get(1L), Derived{}.Get(1), Hiding{}.Base::Get(1));", "8 4 8"),
        ("Base sliced = Derived{}; k(sliced);", "8"),
        ("k(Loose{}, Aligned{});", "9 8"),
        ("k(Widened(1), ByKind(1), ByKind(1.0), one<short>, Promoted('c'));", "8 8 4 2 4"),
        ("k((Wide)(params.mode), std::common_type_t<int, long>(1), Chosen{});", "8 8 8"),
        ("k(FLT_MAX, M_PI, INT32_MIN, UINT64_C(1), std::clamp<long>(1, 2, 3));", "4 8 4 8 8"),
        ("k(std::bit_cast<int>(1.f), std::to_underlying(Flags::a));", "4 1"),
        ("k(std::numeric_limits<float>::infinity(), *std::make_optional(1L));", "4 8"),
        ("std::optional<KernelInvoke> held; held.emplace(k); (*held)(1);", "4"),
        ("Forward<long, long>(k, 1, 1);", "8 8"),
        ("k(large);", "8"),
        ("CALL(1);", "4"),
        ("CALL_20(1, 1.0);", "4 8"),
        ("ALIAS(1, 1.0);", "4 8"),
        ('const char* code = R"(\n#if 0\n)"; k(1);', "4"),
    ],
)
def test_refactored_launch_resolves_to_expected_sizes(invoke, expected):
    assert format_sizes(read_solver(invoke=invoke, before=HELPERS).only.signature) == expected


@pytest.mark.parametrize(
    ("invoke", "reason"),
    [
        ("k(1); Elsewhere(k, 1.0);", "given to code that is not read"),
        ("k(1); Go(k);", "given to code that is not read"),
        ("Elsewhere([&](auto... a) { k(a...); });", "no known type"),
        (VECTOR + "Borrower b{a}; b.Add(1.0); k(a);", "not modelled"),
        (VECTOR + "Pointer b{&a}; b.Add(1.0); k(a);", "not modelled"),
        ("k(either);", "no single definition"),
        ("k(Either());", "which overload"),
        ("k(InPadding{});", "follows its base"),
        ("k(L'a');", "wide character"),
        ('k(\n#include "arguments.inc"\n);', "do not parse"),
        ('k(1);\n#include "more.inc"\n', "is not followed"),
        ("for(int i = 0; i < params.mode; ++i) if(i == 5) k(1.0); else k(1);", "to reach it"),
        (
            "auto f = [&](auto self, int n) { if(n == 4) k(1.0); k(1); self(self, n + 1); };"
            "f(f, 0);",
            "to reach it",
        ),
    ],
)
def test_unsupported_refactoring_is_unresolved_with_reason(invoke, reason):
    assert any(reason in message for message in read_solver(invoke=invoke, before=HELPERS).reasons)


STREAMS = """
enum class Mode { fast };
std::ostream& operator<<(std::ostream& out, Mode) { return out << "fast"; }
std::ostream& Prefix(std::ostream& out) { return out << "A"; }
"""


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        ('name.insert(0, "A");', "AK"),
        ('name.assign("A");', "A"),
        ('name.clear(); name += "A"s;', "A"),
        ('name = "\\x41\\102";', "AB"),
        ('constexpr char spelled[] = "A"; name = spelled;', "A"),
        ('name = std::format("A{}_{}", 1, "b");', "A1_b"),
        ("std::ostringstream s; s << uint8_t(65); name = s.str();", "A"),
        ('std::ostringstream s; s << Mode::fast << "2"; name = s.str();', "fast2"),
        ('std::ostringstream s; Prefix(s) << "B"; name = s.str();', "AB"),
    ],
)
def test_kernel_name_from_string_operations_is_resolved(build, expected):
    assert read_kernel_names(f"auto& name = info.kernel_name; {build}", STREAMS) == {expected}


def test_kernel_name_with_modified_character_is_unknown():
    assert read_solver("info.kernel_name.back() = 'B';").reasons == [
        "the kernel's name is not known"
    ]
