"""Measure the families: their errors on real data, on noise and with outliers, and their speed.

Run: python tests/benchmarks/families.py [real] [noise] [outliers] [doubt] [speed]
With no name it runs all five. `real` and `outliers` need R; see real_data.py.
"""

import sys

import numpy as np
import pandas as pd
import real_data
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KernelDensity, KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from tabulate import tabulate
from timing import seconds

from dfdiscrim import discriminant
from dfdiscrim.families import Kernel, Neighbors

TWELVE = (
    *("Vehicle", "fgl", "Sonar", "Ionosphere", "thyroid", "wdbc"),
    *("olitos", "hemophilia", "diabetes", "crabs", "soil", "fish"),
)
TUNED = {
    'family="auto"': {"family": "auto"},
    'pooling="auto"': {"pooling": "auto"},
    'family="kernel"': {"family": "kernel"},
    'family="neighbors"': {"family": "neighbors"},
}


def show(title, table, digits=1):
    print(f"\n{title}\n\n{tabulate(table, 'keys', 'github', floatfmt=f'.{digits}f')}", flush=True)


def normal_groups(rows, columns, groups, distance, random):
    """Group i lies along column i, and every two means are `distance` apart."""
    labels = np.arange(rows) % groups
    means = np.eye(groups, columns) * distance / np.sqrt(2)
    values = random.standard_normal((rows, columns)) + means[labels]
    return pd.DataFrame(values).add_prefix("x"), labels


def ours(**options):
    def predict(train, labels, test):
        fit = discriminant(".", train, labels, priors="proportional", **options)
        return fit.predict(test).to_numpy()

    return predict


def forest(train, labels, test):
    return RandomForestClassifier(300, random_state=0).fit(train, labels).predict(test)


def tuned_svm(train, labels, test):
    grid = {
        "svc__C": [0.1, 1, 10, 100, 1000],
        "svc__gamma": np.array([0.01, 0.1, 1, 10]) / train.shape[1],
    }
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=3)
    return search.fit(train.to_numpy(), labels).predict(test.to_numpy())


def five_fold_error(predict, values, labels, seed=0):
    wrong = 0
    for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(values, labels):
        predicted = predict(values.iloc[train], labels[train], values.iloc[test])
        wrong += np.count_nonzero(predicted != labels[test])
    return 100 * wrong / len(labels)


def real():
    rules = {"linear": ours(), "auto": ours(family="auto"), "forest": forest, "SVM": tuned_svm}
    errors = {}
    for name in TWELVE:
        frame, group = real_data.load(name)
        frame = frame.dropna()
        labels = frame.pop(group).to_numpy()
        errors[name] = {key: five_fold_error(rule, frame, labels) for key, rule in rules.items()}
    table = pd.DataFrame(errors).T
    table.loc["mean"] = table.mean()
    show("Five-fold error (%) at proportional priors", table)
    means = table.loc["mean"]
    assert means["auto"] <= 14 and means["auto"] < min(means["forest"], means["SVM"])


def noise(samples=40):
    rows = {}
    for name, options in TUNED.items():
        random = np.random.default_rng(0)
        reported = []
        for _ in range(samples):
            fit = discriminant(".", *normal_groups(60, 8, 2, 0, random), **options)
            reported.append(100 * fit.error_rates("kfold", repeats=1).total)
        rows[name] = {"reported": np.mean(reported), "se": np.std(reported) / np.sqrt(samples)}
    table = pd.DataFrame(rows).T
    show("Reported error (%) on 30 + 30 rows of noise in 8 columns", table)
    assert (table["reported"] > 50 - 3 * table["se"]).all()


def outliers(samples=20):
    """A recording error multiplies one value of a training row by ten. Test rows are clean."""
    crabs = real_data.as_published("crabs").query("sp == 'B'")
    values = crabs[["FL", "RW", "CL", "CW", "BD"]]
    labels = crabs["sex"].to_numpy()
    random = np.random.default_rng(0)

    def with_recording_errors(predict, share):
        def miscoded(train, labels, test):
            cells = train.to_numpy(copy=True)
            rows = random.choice(len(cells), round(share * len(cells)), replace=False)
            cells[rows, random.integers(5, size=len(rows))] *= 10
            return predict(pd.DataFrame(cells, columns=train.columns), labels, test)

        return np.mean([five_fold_error(miscoded, values, labels, seed) for seed in range(samples)])

    shares = (0, 0.01, 0.05, 0.1, 0.2)
    table = {
        family: {
            f"{share:.0%}": with_recording_errors(ours(family=family), share) for share in shares
        }
        for family in ("normal", "robust")
    }
    show("Error (%) on the blue crabs, by the share of rows with an outlier", pd.DataFrame(table))


def doubt(samples=30):
    rows = {}
    for size, columns, groups in ((100, 2, 2), (400, 5, 2), (300, 5, 3)):
        for family in ("normal", "kernel", "neighbors"):
            random = np.random.default_rng(0)
            decided = []
            errors = []
            for _ in range(samples):
                train = normal_groups(size, columns, groups, 2.5, random)
                test, labels = normal_groups(3000, columns, groups, 2.5, random)
                predicted = discriminant(".", *train, family=family, doubt=0.05).predict(test)
                stands = (predicted != "doubtful").to_numpy()
                wrong = stands & (predicted.astype(object) != labels).to_numpy()
                decided.append(stands.mean())
                errors.append(np.bincount(labels, wrong) / np.bincount(labels))
            rows[f"{size} x {columns}, {groups} groups, {family}"] = {
                "decided": 100 * np.mean(decided),
                "worst error": 100 * np.mean(errors, axis=0).max(),
            }
    show("doubt=0.05 on normal groups 2.5 apart (%)", pd.DataFrame(rows).T)


def speed():
    random = np.random.default_rng(0)
    train, labels = normal_groups(4_000, 16, 4, 2, random)
    test, _ = normal_groups(16_000, 16, 4, 2, random)
    kernel = discriminant(".", train, labels, family=Kernel(1))
    neighbors = discriminant(".", train, labels, family=Neighbors(5), priors="proportional")
    # The peers get whitened arrays, so that they answer the same question.
    whitener = np.linalg.inv(np.linalg.cholesky(kernel.cov())).T
    members = train.to_numpy() @ whitener
    probes = test.to_numpy() @ whitener
    densities = [KernelDensity(bandwidth=1).fit(members[labels == group]) for group in range(4)]
    peer = KNeighborsClassifier(5).fit(members, labels)

    def peer_kernel():
        return softmax([density.score_samples(probes) for density in densities], axis=0).T

    np.testing.assert_allclose(kernel.predict_proba(test), peer_kernel(), atol=1e-3)
    np.testing.assert_allclose(neighbors.predict_proba(test), peer.predict_proba(probes), atol=1e-3)
    data = normal_groups(1_000, 20, 3, 2, random)

    def auto():
        return discriminant(".", *data, family="auto")

    jobs = {
        "kernel posteriors": (lambda: kernel.predict_proba(test), peer_kernel),
        "neighbours": (lambda: neighbors.predict_proba(test), lambda: peer.predict_proba(probes)),
    }
    rows = {name: list(map(seconds, pair)) for name, pair in jobs.items()}
    rows["auto, 1,000 x 20"] = [seconds(auto), np.nan]
    rows["and its summary"] = [seconds(lambda: str(auto().summary())), np.nan]
    table = pd.DataFrame(rows, ["ours", "peer"]).T
    show("Seconds", table.assign(ratio=table["peer"] / table["ours"]), digits=3)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (real, noise, outliers, doubt, speed)}
    for name in sys.argv[1:] or parts:
        parts[name]()
