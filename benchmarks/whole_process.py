"""Whole processes, from the interpreter's start, beside their peers. Each time is a median."""

import os
import statistics
import subprocess
import sys
import tempfile

from benchmarks.common import against, timed
from benchmarks.sweeps import SEEDS, SIZES

ROUNDS = 3
THEOREM_3 = "-m calibjax verify --loss zero-one:3 --code one-vs-all --binary hinge"
CURVE = (
    "-m calibjax curve --loss zero-one:10 --code one-vs-all --binary logistic --distribution softmax:3 "
    f"--features nystrom:8:0.5 --sizes {','.join(map(str, SIZES))} --seeds {SEEDS}"
)


def seconds(arguments, status=0, **settings):
    elapsed, run = timed(
        lambda: subprocess.run([sys.executable, *arguments], env=os.environ | settings, capture_output=True)
    )
    assert run.returncode == status, run.stderr
    return elapsed


def cold_warm_and_peer(line: str, peer: str) -> tuple[float, float, float]:
    with tempfile.TemporaryDirectory() as folder:
        cache = {"JAX_COMPILATION_CACHE_DIR": folder, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
        cold, warm = (seconds(line.split(), **cache) for _ in range(2))
    # scikit-learn is fastest on one thread, on problems this small.
    return cold, warm, seconds(["-m", "benchmarks.sweeps", peer], OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")


def main():
    pairs = [(seconds(THEOREM_3.split(), 1), seconds(["-c", "import jax"])) for _ in range(11)]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    print(f"verify on Theorem 3: {ours:.2f} s against {theirs:.2f} s to import JAX, {ours / theirs:.2f} times as long")
    starts_fast = ours <= 2 * theirs

    sweeps = {"training sweep": ("-m benchmarks.sweeps our_training", "peer_training"), "curve": (CURVE, "peer_curve")}
    for name, (line, peer) in sweeps.items():
        rounds = [cold_warm_and_peer(line, peer) for _ in range(ROUNDS)]
        cold, warm, theirs = map(statistics.median, zip(*rounds, strict=True))
        for state, elapsed, aim in (("warm", warm, 3), ("cold", cold, 1.5)):
            ratio = theirs / elapsed
            print(f"{name}, {state}: {elapsed:.1f} s against {theirs:.1f} s, ratio {ratio:.2f}; {against(ratio, aim)}")
    return 0 if starts_fast else "verify took more than twice as long as importing JAX."


if __name__ == "__main__":
    sys.exit(main())
