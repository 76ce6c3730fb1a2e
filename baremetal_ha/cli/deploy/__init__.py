"""Deploys named nodes, or a sheet of them."""
