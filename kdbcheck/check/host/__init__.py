"""The MIOpen that a KDB is checked against: specified by the user, or detected from its path."""
