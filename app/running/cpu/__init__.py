"""Runs on the CPU: the interpreter in a child process, on the plan and the inputs of a GPU run."""
