"""Event times that programs log themselves."""
