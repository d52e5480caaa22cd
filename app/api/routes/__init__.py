"""A file for each resource, with its `router`."""
