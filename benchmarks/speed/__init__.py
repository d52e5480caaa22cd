"""pmcal's speed beside general model servers, and beside bare PostgreSQL. Run `make bench`."""
