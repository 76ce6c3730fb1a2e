"""The engine's side of the monitors that run on the compute hosts."""
