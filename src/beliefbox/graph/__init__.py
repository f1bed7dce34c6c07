"""The network as TensorFlow differentiates it."""
