"""Evacuating and migrating servers."""
