"""Keeps projects from turning the service's connections against the service itself."""
