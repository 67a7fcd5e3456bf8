"""Parse a log's lines into events, and the events into the state of each process."""
