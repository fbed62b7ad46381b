"""What every package shares: a kernel and its manifest, blobs, the cache, errors and settings."""
