"""Reads and writes of records. Each module here serves one area."""
