"""Any value of a run on the CPU, found by running its program again."""
