"""What the benchmarks share. They are run from the top of the repository, as ``python -m benchmarks.NAME``."""

import time


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def against(ratio, aim):
    return f"the aim of {aim:,} is {'met' if ratio >= aim else 'NOT met'}"
