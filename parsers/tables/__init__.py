"""The one table reader behind every delimited, aligned or pasted format."""
