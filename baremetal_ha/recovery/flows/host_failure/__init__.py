"""The recovery of a failed host."""
