"""Tables and masks as users take them away."""
