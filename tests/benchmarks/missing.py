"""Set missing="use" beside scikit-learn's imputers, on real data with cells removed at random.

Run: python tests/benchmarks/missing.py [REPEATS]

Errors and log losses are over five folds at proportional priors, with missing values in the
training rows and the test rows alike. The Pima data have missing values of their own. The data sets
come from R.
"""

import sys
import warnings

import numpy as np
import pandas as pd
import real_data
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tabulate import tabulate

from dfdiscrim import discriminant

CASES = [
    ("crabs", 0.3, {}),
    ("fish", 0.2, {}),
    ("Vehicle", 0.1, {}),
    ("olitos", 0.05, {"shrinkage": "auto"}),
    ("PimaIndiansDiabetes2", 0, {}),
]
IMPUTERS = {
    "mean": SimpleImputer,
    "`KNNImputer`": KNNImputer,
    "`IterativeImputer`": IterativeImputer,
}


def posteriors(values, labels, training, test, options):
    """Of the test rows, by EM and then after each imputer."""
    in_every_group = values.iloc[training].groupby(labels[training]).count().all()
    fit = discriminant(
        ".",
        values.iloc[training].loc[:, in_every_group],
        labels[training],
        priors="proportional",
        missing="use",
        **options,
    )
    yield fit.predict_proba(values.iloc[test]).to_numpy()
    for imputer in IMPUTERS.values():
        rule = LinearDiscriminantAnalysis("lsqr", **options)
        pipeline = make_pipeline(StandardScaler(), imputer(), rule)
        yield pipeline.fit(values.iloc[training], labels[training]).predict_proba(values.iloc[test])


def measure(name, share, options, seed):
    frame, group = real_data.load(name)
    labels = pd.factorize(frame.pop(group), sort=True)[0]
    removed = np.random.default_rng(seed).random(frame.shape) < share
    removed[(removed | frame.isna()).all(axis=1)] = False
    values = frame.mask(removed)
    found = np.empty((1 + len(IMPUTERS), len(labels), labels.max() + 1))
    for training, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(values, labels):
        found[:, test] = list(posteriors(values, labels, training, test, options))
    scores = [((each.argmax(axis=1) != labels).mean(), log_loss(labels, each)) for each in found]
    return [values.notna().all(axis=1).mean(), *np.ravel(scores)]


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    table = []
    for name, share, options in CASES:
        seeds = range(int(sys.argv[1]) if sys.argv[1:] else 5)
        complete, *scores = np.mean([measure(name, share, options, seed) for seed in seeds], axis=0)
        cells = [f"{error:.1%}, {loss:.2f}" for error, loss in np.reshape(scores, (-1, 2))]
        title = f"`{name}`, {share:.0%} removed" if share else f"`{name}`, its own missing values"
        table.append([f"{title}, shrunk" if options else title, f"{complete:.0%}", *cells])
    print(tabulate(table, ["data", "complete rows", '`missing="use"`', *IMPUTERS], "pipe"))
