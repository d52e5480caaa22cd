"""The web pages for admins."""
