"""The `bmc` commands."""
