"""Plain values and rules that every other layer uses."""
