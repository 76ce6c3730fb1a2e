"""Turns what a transaction has written into entries of the audit, in that transaction."""
