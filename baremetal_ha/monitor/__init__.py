"""The daemon for a compute host. It needs only Python 3.9, and imports nothing else of ours."""
