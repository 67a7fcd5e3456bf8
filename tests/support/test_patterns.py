import fnmatch
import itertools

from kdbcheck.support.patterns import is_pattern_match


def generate_strings(letters, max_length):
    return ["".join(t) for n in range(max_length + 1) for t in itertools.product(letters, repeat=n)]


def test_wildcard_match_equals_fnmatch():
    for pattern, name in itertools.product(generate_strings("ab*", 5), generate_strings("ab", 5)):
        assert is_pattern_match(pattern, name) == fnmatch.fnmatchcase(name, pattern), (
            pattern,
            name,
        )
