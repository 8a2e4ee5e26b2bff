"""Analysing a whole tree of exports, in parallel and resumably."""
