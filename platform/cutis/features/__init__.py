"""Measurements: plain functions on arrays."""
