"""The Flask portal and API."""
