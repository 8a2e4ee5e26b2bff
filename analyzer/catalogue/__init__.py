"""What is known of devices and counters, whatever an export says."""
