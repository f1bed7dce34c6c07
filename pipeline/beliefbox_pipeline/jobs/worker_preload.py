"""What the workers' parent loads once for them all, before it has any threads."""

import atexit
import gc
import os
from importlib import import_module

from beliefbox.methods import PRETRAINED
from beliefbox_pipeline.workspace.fingerprints import training_code

gc.disable()  # importing TensorFlow makes a million objects, and no garbage
import_module("beliefbox_pipeline.jobs.workers").lean_tensorflow()
import_module("beliefbox_pipeline.cli")
import_module("beliefbox.training.advance")
training_code(PRETRAINED)
gc.freeze()
gc.enable()
atexit.register(os._exit, 0)  # unloading TensorFlow takes a second
