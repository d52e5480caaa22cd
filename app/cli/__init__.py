"""The `pmcal` command."""
