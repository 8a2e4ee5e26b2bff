"""Jinja templates, and the style sheets and scripts that they inline."""
