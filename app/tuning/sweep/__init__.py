"""Builds other configs of a kernel that do the same work, and ranks them. See docs/tuning.md."""
