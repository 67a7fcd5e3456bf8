"""The parameters that each kernel's source declares, as a function of the compile options."""
