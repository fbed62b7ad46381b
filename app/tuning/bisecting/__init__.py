"""Finds the release, and then the pass, that made a kernel worse."""
