"""The ops of TTGIR, and those that call on a library or on a unit of the GPU."""
