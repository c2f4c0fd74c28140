"""Installs and runs PostgreSQL, Redis and MinIO on one machine."""
