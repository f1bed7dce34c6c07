"""The network as TensorFlow differentiates it."""

from beliefbox.graph import arithmetic

__all__ = ["arithmetic"]
