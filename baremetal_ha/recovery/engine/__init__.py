"""Runs flows, whatever their kind."""
