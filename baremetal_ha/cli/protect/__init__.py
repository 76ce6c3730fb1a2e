"""The `protect` command: from Nova's hosts and a list of BMCs to linked hosts in segments."""
