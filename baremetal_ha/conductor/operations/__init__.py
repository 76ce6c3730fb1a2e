"""Plans operations, and runs their steps."""
