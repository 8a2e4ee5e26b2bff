"""What changed between two sides, whether it is real, and why."""
