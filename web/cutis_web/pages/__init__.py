"""The portal's pages. They only read; their forms send changes to the API."""
