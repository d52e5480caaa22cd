"""The science: arrays in, arrays out. No database, HTTP or clock."""
