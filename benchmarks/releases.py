"""``make paper`` and ``make test`` in fresh clones of this commit and of the first release, set-up aside.

Both together take over half an hour, so ``make bench`` leaves this out. Arguments choose among the targets.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.common import against, timed

FIRST_RELEASE = "37abc0e"
AIMS = {"paper": 3, "test": 1}
# The first release can hang in jaxlib's LAPACK, and a run that hung is no measurement.
MOST_SECONDS = 3600


def run(folder: Path, *command: str) -> None:
    subprocess.run(command, cwd=folder, check=True, stdout=sys.stderr)


def installed_clone(commit: str, parent: Path) -> Path:
    clone = parent / commit
    run(parent, "git", "clone", "--quiet", "--no-checkout", str(Path.cwd()), commit)
    run(clone, "git", "checkout", "--quiet", commit)
    run(clone, "make", "install")
    return clone


def main(targets: list[str]) -> str | int:
    if not set(targets) <= set(AIMS):
        return f"The targets are {' and '.join(AIMS)}."
    with tempfile.TemporaryDirectory() as folder:
        clones = [installed_clone(commit, Path(folder)) for commit in (FIRST_RELEASE, "HEAD")]
        for target in targets:
            command = "timeout", str(MOST_SECONDS), "make", target
            before, now = (timed(partial(run, clone, *command))[0] for clone in clones)
            ratio = before / now
            times = f"{now:.0f} s against {before:.0f} s, ratio {ratio:.2f}"
            print(f"make {target}: {times}; {against(ratio, AIMS[target])}", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(AIMS)))
