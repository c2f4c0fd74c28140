"""What the portal, the API and the workers call."""
