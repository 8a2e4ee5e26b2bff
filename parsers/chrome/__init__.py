"""Chrome trace-event JSON."""
