"""From a table to a network's inputs: preprocessing and splitting."""
