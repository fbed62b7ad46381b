"""What the pages are sent: coloured lines, layouts and diffs, shaped for display."""
