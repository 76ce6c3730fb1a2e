"""Serves the RPC topics for other services, with the APIs' own types and use cases."""
