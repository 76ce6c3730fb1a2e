"""The WSME types of the APIs' values, and the fields of nodes and ports, for whoever checks one."""
