"""Convert the interpreter's events to the launches of a contract.

A launch is unresolved if an argument type, its file or its kernel name is unknown. Apart from the
unsupported C++ that `kdbcheck.source.cpp` lists, the causes are:

- `resize` or `reverse` on an argument vector, or a name that is built with `substr`. A number that
  is computed at run time is supported: it becomes a `*` in the name.
- A solver template whose launch depends on its template arguments, if a function template or a
  template template argument uses it.
- A call of `hipModuleLaunchKernel`, `hipLaunchKernel` or a similar function outside the launcher.
  Such a site may launch any file.
- A launcher that aligns arguments neither to their alignment nor to their size.
- A solver whose entry point is neither `GetSolution` nor a function with C linkage.

A workgroup size is not checked if it is computed at run time or selected by an uncertain branch.
"""
