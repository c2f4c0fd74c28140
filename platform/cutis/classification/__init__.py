"""The seven-class research classifier."""
