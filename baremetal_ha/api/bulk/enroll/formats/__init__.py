"""The inventories of other tools, each turned into the nodes of our own files."""
