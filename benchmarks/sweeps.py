"""The programs that whole_process times. Each imports only what it needs."""

import sys

import numpy as np

LABELS, FEATURES, SEEDS, SIZES = 10, 64, 20, [2**power for power in range(6, 15)]
NODES, SHARPNESS, WIDTH = 2**15, 3, 0.5


def samples(size, seeds):
    """Gaussian features, with a softmax posterior."""
    truth = np.random.default_rng(0).normal(size=(FEATURES, LABELS)) * 2 / np.sqrt(FEATURES)
    random = np.random.default_rng(size)
    x = random.normal(size=(seeds, size, FEATURES))
    return x, (x @ truth + random.gumbel(size=(seeds, size, LABELS))).argmax(axis=2)


def our_training():
    import calibjax as cj

    psi = cj.surrogates.from_code(cj.codes.one_vs_all(LABELS), cj.binary.logistic)
    for size in SIZES:
        cj.fit_many(psi, *samples(size, SEEDS), intercept="none", tolerance=1e-12)


def peer_weights(x, y):
    from sklearn.linear_model import LogisticRegression

    peer = LogisticRegression(solver="lbfgs", tol=1e-5, max_iter=10_000, fit_intercept=False)
    return np.array(
        [peer.fit(x, y == label).coef_[0] if label in y else np.zeros(x.shape[1]) for label in range(LABELS)]
    ).T


def peer_training():
    for size in SIZES:
        for x, y in zip(*samples(size, SEEDS), strict=True):
            peer_weights(x, y)


def peer_curve():
    """What ``calibjax curve`` does on a softmax field, less its ties, its surrogate excess and its population fit."""
    from sklearn.kernel_approximation import Nystroem

    random, angles = np.random.default_rng(0), 0.3 + 2 * np.pi * np.arange(LABELS) / LABELS
    directions = SHARPNESS * np.array([np.cos(angles), np.sin(angles)])
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 8)] * 2), axis=-1).reshape(-1, 2)
    kernel = Nystroem(gamma=1 / (2 * WIDTH**2), n_components=FEATURES).fit(grid)

    def features(x):
        return np.column_stack([kernel.transform(x), np.ones(len(x))])

    nodes = random.uniform(-1, 1, (NODES, 2))
    mapped, odds = features(nodes), np.exp(nodes @ directions)
    regrets = (odds.max(axis=1, keepdims=True) - odds) / odds.sum(axis=1, keepdims=True)
    for size in SIZES:
        excesses = []
        for x in random.uniform(-1, 1, (SEEDS, size, 2)):
            y = (x @ directions + random.gumbel(size=(size, LABELS))).argmax(axis=1)
            excesses.append(regrets[np.arange(NODES), (mapped @ peer_weights(features(x), y)).argmax(axis=1)].mean())
        print(size, np.mean(excesses))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
