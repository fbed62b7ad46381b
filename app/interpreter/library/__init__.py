"""What a kernel computes outside the IR: the vendors' maths libraries, and inline assembly."""
