"""Calls to other systems: their deadlines and sizes, and where a project may point them."""
