"""A trained model, in NumPy: its file, its predictions, its samples and its likelihood."""
