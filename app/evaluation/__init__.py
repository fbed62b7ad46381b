"""Abstract evaluation of the IR: the addresses that a launch touches, and what is known along each axis."""
