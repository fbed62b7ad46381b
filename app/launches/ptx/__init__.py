"""What bare PTX tells about an entry's parameters."""
