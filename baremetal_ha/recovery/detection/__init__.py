"""The witnesses of a host, and the verdict on it."""
