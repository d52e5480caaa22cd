"""pmcal calibrates low-cost PM2.5 sensors against reference monitors."""

__version__ = "0.2.0"
