import warnings

import click
import numpy as np
from sklearn import datasets
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.preprocessing import StandardScaler

from calibjax.estimator import CalibrationWarning, CodeClassifier, redecode
from experiments.running import quick_option

TRAINING_SHARE = 0.3


def losses_for(classes):
    truth, prediction = np.indices((classes, classes))
    return {"0-1": 1 - np.eye(classes), "costs": 10 * (prediction < truth) + (prediction > truth)}


def predictions(x, y, new, seed):
    """For each loss, what each method predicts. All minimise the logistic loss, with C = 1 unless they say."""
    base = LogisticRegression(tol=1e-8, max_iter=2000)
    peers = {
        "OneVsRest": OneVsRestClassifier(base).fit(x, y),
        "OneVsOne": OneVsOneClassifier(base).fit(x, y),
        "OutputCode": OutputCodeClassifier(base, random_state=seed).fit(x, y),
    }
    multinomial = {"multinomial, least cost": base, "multinomial, least cost, C = 10": clone(base).set_params(C=10)}
    posteriors = {name: model.fit(x, y).predict_proba(new) for name, model in multinomial.items()}
    for title, loss in losses_for(len(set(y))).items():
        ours = {
            "one-vs-all, plug-in": CodeClassifier(loss=loss).fit(x, y),
            "one-vs-all, coupling": CodeClassifier(loss=loss, decoder="coupling").fit(x, y),
            "one-vs-all, plug-in, C = 10": CodeClassifier(loss=loss, regularisation="0.1/m").fit(x, y),
            "all-pairs, coupling": CodeClassifier(loss=loss, code="all-pairs").fit(x, y),
        }
        with warnings.catch_warnings():
            # Some random code books lose a class, which is part of what is measured.
            warnings.simplefilter("ignore", CalibrationWarning)
            ours["OutputCode, decoded anew"] = redecode(peers["OutputCode"], loss)
        found = {name: model.predict(new) for name, model in (ours | peers).items()}
        yield title, loss, found | {name: (each @ loss).argmin(axis=1) for name, each in posteriors.items()}


def mean_losses(x, y, splits):
    found = {}
    folds = StratifiedShuffleSplit(splits, train_size=TRAINING_SHARE, random_state=0).split(x, y)
    for seed, (train, test) in enumerate(folds):
        scaled = StandardScaler().fit(x[train]).transform(x)
        for title, loss, by_method in predictions(scaled[train], y[train], scaled[test], seed):
            for name, predicted in by_method.items():
                found.setdefault(title, {}).setdefault(name, []).append(loss[y[test], predicted].mean())
    return found


def cell(values):
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.3f}"


@click.command()
@quick_option
def main(quick):
    """The mean test loss on data that ships with scikit-learn, with one standard error over random splits."""
    loaders = {"wine": datasets.load_wine} | ({} if quick else {"digits": datasets.load_digits})
    found = {name: mean_losses(*load(return_X_y=True), splits=3 if quick else 30) for name, load in loaders.items()}
    columns = {f"{name}, {title}": each for name, by_loss in found.items() for title, each in by_loss.items()}
    click.echo(f"| Method | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for method in next(iter(columns.values())):
        click.echo(f"| {method} | {' | '.join(cell(each[method]) for each in columns.values())} |")
    return found


if __name__ == "__main__":
    main()
