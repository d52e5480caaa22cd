"""Bytes to readings and back."""
