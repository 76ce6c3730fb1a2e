"""Checks what is asked for each node, and turns it into instance_info and a config drive."""
