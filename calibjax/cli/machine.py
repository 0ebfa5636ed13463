"""Settings that JAX reads as it starts. A library may not choose them, but the command line owns its process."""

import contextlib
import os
import warnings
from collections.abc import MutableMapping, Sequence
from pathlib import Path

from calibjax.cli import cache


def configure(environment: MutableMapping[str, str], arguments: Sequence[str] = ()) -> None:
    """Use every core, and keep compiled kernels between runs. The user's own settings stand."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if "xla_force_host_platform_device_count" not in environment.get("XLA_FLAGS", ""):
        environment.setdefault("JAX_NUM_CPU_DEVICES", str(cores))
    # A curve runs two batches at once, whose products would otherwise contend for each core.
    if "curve" in arguments[:1] and "OMP_NUM_THREADS" not in environment:
        environment.setdefault("OPENBLAS_NUM_THREADS", str(max(cores // 2, 1)))
    # NumPy's threads would otherwise spin after each product, on the cores that JAX needs next.
    environment.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # A cache that is full or damaged costs only time.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    with contextlib.suppress(OSError, RuntimeError):
        if "JAX_COMPILATION_CACHE_DIR" not in environment:
            folder = Path(environment.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "calibjax"
            # It holds machine code, so nobody else may write to it.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            environment["JAX_COMPILATION_CACHE_DIR"] = str(folder)
            cache.prune(folder)
            cache.discard_damaged_entries(folder)
        environment.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
