"""Macros defined outside a file and its includes: by the build system, or by an includer."""

import re
from collections import defaultdict
from collections.abc import Collection

from kdbcheck.source.cpp.frontend.macros import Macro, Macros
from kdbcheck.source.cpp.frontend.unit import PRAGMA_PACK_KEY, Unit
from kdbcheck.source.cpp.profile import Profile

_NAME = re.compile(r"\b[A-Za-z_]\w*")
_UNKNOWN = Macro(None)


def record_external_macros(units: Collection[Unit], build_macros: Macros, profile: Profile) -> None:
    """Record in each of `units` the macros that it tests and that may be defined externally."""
    definers: dict[str, list[Unit]] = defaultdict(list)
    for unit in units:
        for directive in unit.directives:
            if directive.word == "define" and (match := _NAME.match(directive.rest)):
                definers[match[0]].append(unit)
    for unit in units:
        for name in sorted(_find_tested_macros(unit)):
            if name in profile.predefined:
                unit.outside |= (
                    {name: build_macros[name]} if build_macros.get(name, _UNKNOWN).body else {}
                )
                continue
            is_foreign = not definers[name] and profile.foreign_macro.match(name)
            if (
                is_foreign
                or name in build_macros
                or _is_compiled_with_definer(unit, definers[name], units)
            ):
                unit.outside[name] = _UNKNOWN
        for affected_unit in _find_units_under_pragma_pack(unit, units):
            affected_unit.outside[PRAGMA_PACK_KEY] = _UNKNOWN


def _find_tested_macros(unit: Unit) -> set[str]:
    """Return the names in the conditions of `unit` and in the macros that those use.

    The include guard is excluded.
    """
    directives = [directive for directive in unit.directives if directive.word != "pragma"]
    if [directive.word for directive in directives[:2]] == ["ifndef", "define"]:
        directives = directives[2:] if directives[0].rest == directives[1].rest else directives
    conditions = (
        directive.rest
        for directive in directives
        if "if" in directive.word and directive.word != "endif"
    )
    names = set(_NAME.findall(" ".join(conditions)))
    for directive in directives:
        identifiers = _NAME.findall(directive.rest) if directive.word == "define" else ()
        if "defined" in identifiers or "__cplusplus" in identifiers:
            names.update(identifiers[1:])
    return names - {"defined"}


def _is_compiled_with_definer(unit: Unit, definers: list[Unit], units: Collection[Unit]) -> bool:
    """Return whether some file is compiled with both `unit` and a definer that `unit` omits.

    A definer counts as omitted if `unit` does not include it.
    """
    external = {definer for definer in definers if definer not in unit.visible}
    return bool(external) and any(
        unit in includer.visible and external & includer.visible for includer in units
    )


def _find_units_under_pragma_pack(unit: Unit, units: Collection[Unit]) -> set[Unit]:
    """Return the files that `unit` includes under a `#pragma pack`, or leaves one open in."""
    depth = 0
    reached: set[Unit] = set()
    for keyword, rest in unit.directives:
        if keyword == "pragma" and rest.startswith("pack"):
            closes = "pop" in rest or not re.search(r"\w", rest.removeprefix("pack"))
            depth = max(depth - 1, 0) if closes else depth + 1 if "push" in rest else max(depth, 1)
        elif keyword == "include" and depth and rest in unit.includes:
            reached |= unit.includes[rest].visible
    for includer in units if depth else ():
        reached |= includer.visible - unit.visible if unit in includer.visible else set()
    return reached
