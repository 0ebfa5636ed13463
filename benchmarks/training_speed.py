"""A sweep of linear models beside scikit-learn's, at an equal or better objective.

Ten classes, 64 Gaussian features and a softmax posterior, for m = 2^6 to 2^14, with lambda = 1/m (C = 1).
"""

import sys
import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import calibjax as cj
from benchmarks.common import timed
from benchmarks.sweeps import FEATURES, LABELS, SIZES, samples

PARTIALS = {"logistic": lambda margins: np.logaddexp(0, -margins), "hinge": lambda margins: np.maximum(0, 1 - margins)}
PEERS = {
    "logistic": lambda: LogisticRegression(solver="lbfgs", tol=1e-5, max_iter=10_000, fit_intercept=False),
    "hinge": lambda: LinearSVC(loss="hinge", max_iter=10_000, fit_intercept=False, random_state=0),
}
# The code, the binary loss, the seeds, our tolerance, and the ratio to reach.
CASES = (
    (cj.codes.one_vs_all, "logistic", 20, 1e-12, 5),
    (cj.codes.all_pairs, "logistic", 20, 1e-11, 2),
    (cj.codes.one_vs_all, "hinge", 2, 1e-8, 2),
)


def by_scikit_learn(words, binary, x, y):
    weights = np.zeros((FEATURES, words.shape[1]))
    for column, signs in enumerate(words[y].T):
        if not {-1, 1} <= set(signs):
            return None
        rows = slice(None) if signs.all() else signs != 0
        weights[:, column] = PEERS[binary]().fit(x[rows], signs[rows]).coef_
    return weights


def objective(words, binary, x, y, weights):
    losses = np.abs(words[y]) * PARTIALS[binary](words[y] * (x @ weights))
    return (losses.sum() + (weights**2).sum() / 2) / len(x)


def compare(make_code, binary, seeds, tolerance):
    psi = cj.surrogates.from_code(make_code(LABELS), cj.binary.from_name(binary))
    words, first, ours, theirs, worst = psi.code.matrix, 0, 0, 0, -np.inf
    for size in SIZES:
        x, y = samples(size, seeds)

        def fit_ours(x=x, y=y):
            return cj.fit_many(psi, x, y, intercept="none", tolerance=tolerance)

        first += timed(fit_ours)[0]
        seconds, models = timed(fit_ours)
        ours += seconds
        for model, *data in zip(models, x, y, strict=True):
            seconds, weights = timed(lambda data=data: by_scikit_learn(words, binary, *data))
            theirs += seconds
            if weights is not None:  # scikit-learn refuses a sample that lacks a class
                worst = max(
                    worst, objective(words, binary, *data, model.weights) - objective(words, binary, *data, weights)
                )
    return psi.name, ours, theirs, first - ours, worst


def main(*chosen):
    warnings.filterwarnings("ignore", "Liblinear failed to converge")
    warnings.simplefilter("error", cj.ConvergenceWarning)
    threadpool_limits(1)  # scikit-learn is fastest so, on problems this small
    reached = True
    for make_code, binary, seeds, tolerance, target in [CASES[int(at)] for at in chosen] or CASES:
        name, ours, theirs, compiling, worst = compare(make_code, binary, seeds, tolerance)
        reached &= theirs / ours >= target and worst <= 0
        print(
            f"{name}, {seeds} seeds: {ours:.2f} s against {theirs:.2f} s, ratio {theirs / ours:.1f} (target {target}); "
            f"our objective less theirs is at most {worst:.1e}; compilation {compiling:.1f} s",
            flush=True,
        )
    return 0 if reached else "A target was missed."


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
