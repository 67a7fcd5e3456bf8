"""The results of a scan, as data classes that rules create and reports read."""
