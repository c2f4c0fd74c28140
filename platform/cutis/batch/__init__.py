"""The pipeline over many files with no servers."""
