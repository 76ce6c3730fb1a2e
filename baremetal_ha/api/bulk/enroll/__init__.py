"""Reads lists of nodes and scans for BMCs, checks everything, and then writes all or nothing."""
