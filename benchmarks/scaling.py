"""Time and memory of the command line at a usual size and at ten times that. The peer is the smaller run."""

import json
import os
import subprocess
import sys
import tempfile

from benchmarks.common import timed

METHOD = "--code one-vs-all --binary logistic"
SWEEP = f"verify --loss absolute:5 {METHOD} --no-proof --resolution"
CURVE = f"curve --loss zero-one:4 {METHOD} --distribution softmax:1.5"
# Each job's two sizes, and how many times more work the second needs.
JOBS = {
    "sweep, 10^7 to 10^8 points": (f"{SWEEP} 122", f"{SWEEP} 219", 10),
    "curve, m = 16,384 to 163,840": (f"{CURVE} --sizes 16384", f"{CURVE} --sizes 163840", 10),
    "curve, 20 to 200 seeds": (f"{CURVE} --sizes 4096", f"{CURVE} --sizes 4096 --seeds 200", 10),
    "proof, 100 to 1,000 labels": (
        f"verify --loss absolute:100 {METHOD}",
        f"verify --loss absolute:1000 {METHOD}",
        100,
    ),
    "bound, 4 to 40 labels": (f"bound --loss zero-one:4 {METHOD}", f"bound --loss zero-one:40 {METHOD}", 1000),
}
MOST_MEGABYTES = 2000


def measure(line):
    """The peak memory, the result, and how many lines of progress there were."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        # With a cache, only the smaller run would pay for compiling.
        environment = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"}
        command = [sys.executable, "-m", "calibjax", *line.split(), "--json"]
        process = subprocess.Popen(command, stdout=out, stderr=err, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        out.seek(0), err.seek(0)
        assert status == 0, err.read()
        return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6, json.load(out), len(err.readlines())


def main():
    in_proportion = True
    for name, (small, large, needed) in JOBS.items():
        (before, (least, *_)), (after, (peak, result, lines)) = (timed(lambda x=x: measure(x)) for x in (small, large))
        in_proportion &= after / before <= 1.2 * needed and peak <= MOST_MEGABYTES
        points = f"; {result['points']:,} points, {lines} lines of progress" if result.get("points") else ""
        print(f"{name}: {before:.1f} s to {after:.1f} s, {least:.0f} MB to {peak:.0f} MB{points}", flush=True)
    return 0 if in_proportion else "Time or memory grew faster than the job needs."


if __name__ == "__main__":
    sys.exit(main())
