"""An abstract interpreter for C++, independent of MIOpen.

Both sides of a branch run, and each variable then contains a choice between its two values. An
unsupported construct yields an unknown value, and makes every variable that it could modify
unknown.

The type is unknown for:

- Several matching specialisations, or one that depends on a constraint or on a type that may be
  `const` or a reference.
- An attribute other than `aligned`, `packed` and those known to be harmless; any attribute on a
  typedef; a `#pragma pack` from another file.
- Bit-fields, virtual functions or bases, anonymous members, class template argument deduction,
  `std::visit`, pointers to members, and elements of `std::vector<bool>`.

The value is unknown for:

- Overloads that differ only in a constraint, a value category or a string type. If their return
  types differ, the type is unknown too.
- A call through a function pointer to a generic lambda, a template or an overload set.
- A variable that is passed to unanalysed code, a `std::span` or a reference member, or that is used
  by a lambda which unanalysed code or a destructor may call.
- A `mutable` member, a union member, or a global that is not `const`.

A branch is uncertain if it depends on `requires`, floating-point arithmetic, a `catch`, a
user-defined `<=>`, a comparison outcome that no sampled input produces, or a call whose result has
a very large decision diagram.

For an `#if` on a macro that CMake, the compiler, a library or an including file may define, both
branches are followed. Inside an argument list or a `switch`, the launch is unresolved instead.
"""
