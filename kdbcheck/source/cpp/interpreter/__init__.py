"""An abstract interpreter for host C++. Importing a module here registers its handlers.

It cannot be compiled with mypyc, which evaluates generator expressions eagerly: deferred calls rely
on their lazy evaluation.
"""

from kdbcheck.source.cpp.interpreter import (  # noqa: F401
    call_syntax,
    expressions,
    library,
    literals,
    loops,
    objects,
    operators,
    statements,
    type_names,
)
