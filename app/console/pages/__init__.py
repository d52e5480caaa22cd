"""A file for each part of the console. Each has a `router`, which is found by itself."""
