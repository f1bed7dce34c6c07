"""The processor that trains."""

import os
import shutil
from functools import cache

import tensorflow as tf

UNUSED_GPU = (
    "this machine has an NVIDIA driver, but TensorFlow cannot use its GPU, so the CPU trains. "
    'Install the `gpu` extra and check the driver, or set CUDA_VISIBLE_DEVICES="" to choose the CPU'
)


def use_card(worker: int) -> None:
    """Workers take the GPUs in turn. TensorFlow alone would put them all on the first."""
    if cards := tf.config.list_physical_devices("GPU"):
        tf.config.set_visible_devices(cards[worker % len(cards)], "GPU")


@cache
def training_device() -> str:
    """Sets the device up, and returns "CPU" or the GPU's name. Call it before the first tensor."""
    if not (cards := tf.config.get_visible_devices("GPU")):
        return "CPU"
    # TensorFlow would otherwise take all of the card's memory.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    # Its 10 bits are too few for the bi-level penalty, which subtracts nearly equal products.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    return str(tf.config.experimental.get_device_details(cards[0]).get("device_name", "GPU"))


@cache
def has_unused_gpu() -> bool:
    """TensorFlow falls back to the CPU without a word if CUDA fails to start."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return False
    return not tf.config.list_physical_devices("GPU")
