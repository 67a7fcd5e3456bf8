"""`python -m kdbcheck`."""

from kdbcheck.cli import main

if __name__ == "__main__":
    main()
