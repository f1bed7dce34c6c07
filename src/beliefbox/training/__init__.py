"""Phases, and the one compiled loop that runs them."""
