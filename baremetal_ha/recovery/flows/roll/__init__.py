"""Takes each host of a segment through a drain, an action and its return to service."""
