"""The filters that the papers apply before segmenting."""
