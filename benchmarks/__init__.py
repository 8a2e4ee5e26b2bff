"""Speed, memory, detection and robustness, measured on synthetic runs."""
