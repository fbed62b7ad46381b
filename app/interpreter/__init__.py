"""Concrete execution of the IR on the CPU."""
