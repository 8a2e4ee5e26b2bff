"""Reads profiler exports into one columnar model. Parsers translate; they never judge."""
