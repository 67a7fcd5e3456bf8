"""`kdbcheck show`: list the contents of a KDB without checking them."""
