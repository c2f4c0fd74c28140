"""What the API takes and gives. The services return these, and the client reads them."""
