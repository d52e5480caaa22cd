"""The use cases. Each takes the caller and authorises it, so API and console share the rules."""
