"""From a network's output to an outline, and how far to trust it."""
