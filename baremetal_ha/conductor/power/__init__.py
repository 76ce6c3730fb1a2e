"""Reads and changes power, and keeps each node's recorded power true."""
