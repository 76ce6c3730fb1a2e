"""Reads protected hosts' BMCs, and gets a held machine off and keeps it so."""
