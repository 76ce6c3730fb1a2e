"""Commands that keep many machines in order: baselines, passwords, inventory and erasures."""
