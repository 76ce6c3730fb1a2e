"""Segments, their hosts, the links to nodes, and capacity."""
