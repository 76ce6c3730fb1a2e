"""Enrolling and deploying many nodes, as a client of the API. Commands and routes share it."""
