"""Sweeps, bisection, reproducers and overrides."""
