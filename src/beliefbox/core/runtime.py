"""What this machine gives a fit: TensorFlow with a cache of its loops, threads and memory."""

import os
import platform
import shutil
import sys
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache
from importlib import import_module
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from typing import Any

import psutil

from beliefbox.core.data import Data
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import digest

_MOST_CACHED_BYTES = 2**28
# Two threads that each saved and restored standard error could leave it silenced for good.
_importing = threading.Lock()
_FLOAT_BYTES = 4
# The weights, their gradient, the best so far, momentum, a box's bounds, and copies in transit.
_WEIGHT_COPIES = 8
_ACTIVATION_COPIES = 8


def import_tensorflow() -> Any:
    with _importing:
        return _imported()


def one_thread() -> AbstractContextManager[Any]:
    """For NumPy's products. Idle threads spin, and their number can change the rounding."""
    limit: AbstractContextManager[Any] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


@cache
def _thread_pools() -> Any:
    """Finding them takes longer than a small fit's products."""
    import_module("scipy.linalg")  # it brings a pool of its own
    return import_module("threadpoolctl").ThreadpoolController()


@cache
def cache_folder() -> Path | None:
    """For this TensorFlow on this processor. None if no private folder can be written."""
    from platformdirs import user_cache_path

    # XLA's own key holds neither, and machine code for another processor would crash this one.
    machine = digest([_processor(), os.environ.get("XLA_FLAGS")])[:16]
    root = user_cache_path("beliefbox") / "compiled"
    folder = root / f"tensorflow-{version('tensorflow')}-{machine}"
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.name == "posix" and (root.stat().st_uid != os.getuid() or root.stat().st_mode & 0o77):
            return None  # what someone else wrote there would run as this user
        folder.mkdir(exist_ok=True)
        _keep_the_newest(root)
        has_room = shutil.disk_usage(folder).free > _MOST_CACHED_BYTES
    except OSError:
        return None
    return folder if has_room and os.access(folder, os.W_OK) else None


def _keep_the_newest(root: Path) -> None:
    with suppress(FileNotFoundError):  # another process is doing the same
        total = 0
        for path in sorted(root.glob("*/*"), key=lambda path: -path.stat().st_mtime):
            total += path.stat().st_size
            if total > _MOST_CACHED_BYTES:
                path.unlink()


def _processor() -> list[str]:
    """Its model and features. Where those are not told, the machine's name stands for them."""
    about = Path("/proc/cpuinfo")
    if not about.exists() or shutil.which("nvidia-smi"):
        return [platform.node()]
    with about.open() as lines:
        return sorted({line for line in lines if line.startswith(("model", "flags", "Features"))})


@cache
def _imported() -> Any:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    folder = None if "TF_XLA_FLAGS" in os.environ else cache_folder()
    if folder:
        os.environ["TF_XLA_FLAGS"] = f'--tf_xla_persistent_cache_directory="{folder}"'
    # Some of its C++ code logs before it reads the level.
    standard_error = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
            import tensorflow

            tensorflow.config.list_physical_devices("CPU")  # reads the flags
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)
        if folder:  # a job on another machine could inherit them
            del os.environ["TF_XLA_FLAGS"]
    return tensorflow


def memory_limit() -> int:
    """Bytes that this process may use: the machine's, or less in a container or under ulimit."""
    limits = [psutil.virtual_memory().total]
    if sys.platform == "linux":
        process = psutil.Process()
        limits += [process.rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
        limits += cgroup_limits(Path("/"))
    return int(min(limit for limit in limits if limit > 0))


def cgroup_limits(root: Path) -> list[int]:
    """Of this process's control group and of those above it, in either version of cgroups."""
    limits, groups = [], ["0::/"]
    with suppress(OSError):
        groups += (root / "proc/self/cgroup").read_text().splitlines()
    for _, controllers, name in (line.split(":", 2) for line in groups):
        if controllers and "memory" not in controllers.split(","):
            continue
        group, top = Path(name.lstrip("/")), root / "sys/fs/cgroup" / controllers
        file = "memory.limit_in_bytes" if controllers else "memory.max"
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # no such file, or "max"
                limits.append(int((top / folder / file).read_text()))
    return limits


def training_bytes(data: Data, layers: Sequence[int], batch_size: int) -> int:
    """About how much memory one training job takes, TensorFlow itself aside."""
    sizes, rows = [data.inputs.shape[1], *layers], len(data.inputs)
    weights = sum(below * above for below, above in pairwise(sizes))
    # Pretraining an upper layer holds its input for every row, twice while it is joined up.
    means = 2 * rows * max(layers[:-1], default=0)
    activations = min(batch_size, rows) * sum(sizes)
    numbers = means + _WEIGHT_COPIES * weights + _ACTIVATION_COPIES * activations
    return data.inputs.nbytes + data.validation_inputs.nbytes + _FLOAT_BYTES * numbers


def check_memory(job: object, needed: int, remedy: str) -> None:
    limit = memory_limit()
    if needed > limit:
        raise BeliefboxError(
            f"{job} needs about {needed / 2**30:,.1f} GB of memory and "
            f"{limit / 2**30:,.1f} GB is all there is: {remedy}"
        )
