"""Model cards, loading, and the shipped weights."""
