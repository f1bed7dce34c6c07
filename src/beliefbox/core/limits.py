"""The largest inputs that are accepted, each well above real use."""

from beliefbox.core.errors import BeliefboxError

MAX_LAYERS = 32
MAX_UNITS = 65_536
MAX_ROWS = 100_000_000
MAX_COLUMNS = 65_536
MAX_CLASSES = 1_000
#: In an image's file, before it is resized.
MAX_PIXELS = 120_000_000
MAX_UPDATES_PER_EPOCH = 100_000
MAX_EPOCHS = 100_000
MAX_BATCH_SIZE = 1_000_000
MAX_GIBBS_STEPS = 10_000
MAX_SEED = 2**32 - 1
MAX_UNPACKED_BYTES = 2 * 2**30


def check_limit(where: object, count: int, things: str, limit: int) -> None:
    if count > limit:
        raise BeliefboxError(f"{where}: {count:,} {things} is past the limit of {limit:,}")
