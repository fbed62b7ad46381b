"""Searches that find a few facts in a text without parsing it, so that a large upload is read quickly."""
