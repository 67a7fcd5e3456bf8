"""The host C++ front end: preprocessing, parsing, and a declaration index."""
