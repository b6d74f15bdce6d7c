"""Time the jobs that have a goal, beside their peers, and print a Markdown table.

families.py times the kernel, neighbour and chosen families.

Run: python tests/benchmarks/goals.py [--cpu] [part ...]
"""

import shutil
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import IterativeImputer
from sklearn.model_selection import permutation_test_score
from sklearn.pipeline import make_pipeline
from tabulate import tabulate
from timing import generate, once, peak_megabytes, seconds

from dfdiscrim import datasets, discriminant
from dfdiscrim.sklearn import DiscriminantClassifier

BUDGET = 0.4
PREDICTIONS = ("predict", "predict_proba")


def duration(time):
    return f"{time:.3g} s" if time >= 1 else f"{1e3 * time:.3g} ms"


def as_ratio(job, own, peer, its_time, goal):
    ratio = its_time / own
    return [
        job,
        duration(own),
        peer,
        duration(its_time),
        f"{ratio:.1f}×",
        f"{goal}×",
        ratio >= goal,
    ]


def beside(job, ours, peer, theirs, goal):
    return as_ratio(job, seconds(ours, BUDGET), peer, seconds(theirs, BUDGET), goal)


def within(job, ours, most):
    own = seconds(ours, BUDGET)
    return [job, duration(own), "", "", "", duration(most), own <= most]


def column_by_column(frame):
    """As pd.read_csv stores a frame."""
    return pd.DataFrame({label: frame[label].to_numpy(copy=True) for label in frame}, copy=False)


def two_groups():
    for rows, columns, goal in ((1_000_000, 12, 2), (300, 8, 1)):
        frame, values, labels = generate(rows, columns, 2)
        size = f"{rows:,} × {columns}"
        fit = discriminant("g ~ .", frame, priors="proportional")
        peer = LinearDiscriminantAnalysis("lsqr").fit(values, labels)
        adapter = DiscriminantClassifier().fit(values, labels)
        # The peer divides the covariance by n.
        np.testing.assert_allclose(fit.predict_proba(frame), peer.predict_proba(values), atol=0.003)
        np.testing.assert_allclose(adapter.predict_proba(values), fit.predict_proba(frame))
        for name in PREDICTIONS:
            its_time = seconds(partial(getattr(peer, name), values), BUDGET)
            jobs = {
                f"Two-group `{name}`, {size}": (fit, frame, goal),
                "The same, stored column by column": (fit, column_by_column(frame), goal),
                "The same, by the adapter on the array": (adapter, values, 1),
            }
            for job, (model, data, least) in jobs.items():
                own = seconds(partial(getattr(model, name), data), BUDGET)
                yield as_ratio(job, own, "scikit-learn on an array", its_time, least)
        ours = partial(adapter.fit, values, labels)
        yield beside(f"Adapter's fit, {size}", ours, "`lsqr`", partial(peer.fit, values, labels), 1)


def two_groups_by_column():
    for rows, columns in ((700_000, 16), (450_000, 27)):
        frame, values, labels = generate(rows, columns, 2)
        ours = partial(discriminant("g ~ .", frame).predict, column_by_column(frame))
        theirs = partial(LinearDiscriminantAnalysis("lsqr").fit(values, labels).predict, values)
        job = f"Two-group `predict`, {rows:,} × {columns}, stored column by column"
        yield beside(job, ours, "scikit-learn on an array", theirs, 2)


def small():
    iris = datasets.load_iris().rename(columns={"species": "g"})
    frames = {"iris": iris, "300 × 8": generate(300, 8, 2)[0], "520 × 11": generate(520, 11, 4)[0]}
    for name, frame in frames.items():
        ours = partial(discriminant, "g ~ .", frame)
        predictors = frame.drop(columns="g")
        inputs = {
            "an array": (predictors.to_numpy(), frame["g"].factorize()[0]),
            "the frame": (predictors, frame["g"]),
        }
        for kind, arguments in inputs.items():
            theirs = partial(LinearDiscriminantAnalysis("svd").fit, *arguments)
            yield beside(f"Small fit, {name}", ours, f"`svd` on {kind}", theirs, 2)


def tall():
    goals = {
        (1_000_000, 20, 3): 14,
        (800_000, 24, 4): 14,
        (1_300_000, 17, 5): 14,
        (120_000, 160, 7): 3,
    }
    for (rows, columns, groups), goal in goals.items():
        frame, values, labels = generate(rows, columns, groups)
        job = f"Linear fit, {rows:,} × {columns}, {groups} groups"
        its_time = seconds(partial(LinearDiscriminantAnalysis("lsqr").fit, values, labels), BUDGET)
        own = seconds(partial(discriminant, "g ~ .", frame), BUDGET)
        yield as_ratio(job, own, "`lsqr`", its_time, goal)
        floor = seconds(partial(np.matmul, values.T, values), BUDGET)
        yield as_ratio("Its floor: XᵀX alone", floor, "`lsqr`", its_time, goal)


def sda_seconds(rows, columns):
    """The median time of a fit to noise of this size, or None without R or its sda package."""
    script = f"""
        x <- matrix(rnorm({rows * columns}), {rows})
        g <- gl(2, 1, {rows})
        cat(median(replicate(3, system.time(sda::sda(x, g, verbose=FALSE))[["elapsed"]])))
    """
    if not shutil.which("Rscript"):
        return None
    run = subprocess.run(["Rscript", "-"], input=script, capture_output=True, text=True)
    return None if run.returncode else float(run.stdout)


def wide():
    frame, values, labels = generate(100, 20_000, 2)
    theirs = partial(LinearDiscriminantAnalysis("svd").fit, values, labels)
    frames = {
        '`shrinkage="auto"`, 100 × 20,000': frame,
        "The same, stored column by column": column_by_column(frame),
    }
    for job, data in frames.items():
        ours = partial(discriminant, "g ~ .", data, shrinkage="auto")
        yield beside(job, ours, "`svd`, unshrunk", theirs, 2)
    if its_time := sda_seconds(*values.shape):
        yield as_ratio("The same", seconds(ours, BUDGET), "R's sda", its_time, 2)
    copies = 1e6 * peak_megabytes(ours) / values.nbytes
    yield ["Its memory, over the data's", f"{copies:.1f}", "", "", "", "5", copies < 5]

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        discriminant("g ~ .", generate(102, 6_033, 2)[0], shrinkage="auto").save(path)
        size = path.stat().st_size / 1e6
    yield ["Saved model, 102 × 6,033", f"{size:.1f} MB", "", "", "", "15 MB", size < 15]


def missing():
    frame, values, labels = generate(10_000, 20, 3)
    values[np.random.default_rng(1).random(values.shape) < 0.1] = np.nan
    frame.iloc[:, :-1] = values
    pipeline = make_pipeline(IterativeImputer(), LinearDiscriminantAnalysis("lsqr"))
    yield beside(
        '`missing="use"`, fit and predict, 10,000 × 20, 10% missing',
        lambda: discriminant("g ~ .", frame, missing="use").predict(frame),
        "`IterativeImputer` and `lsqr`",
        lambda: pipeline.fit(values, labels).predict(values),
        5,
    )


def permutation(draws=999, peers_draws=199):
    """The peer's time is scaled up from fewer draws, each of which is the same work."""
    iris = datasets.load_iris()
    own = seconds(lambda: discriminant("species ~ .", iris).permutation_test(draws), BUDGET)
    values = iris.drop(columns="species").to_numpy()
    labels = iris.species.factorize()[0]
    peer = partial(permutation_test_score, LinearDiscriminantAnalysis("lsqr"), values, labels)
    its_time = once(partial(peer, cv=10, n_permutations=peers_draws))
    its_time *= (draws + 1) / (peers_draws + 1)
    job = "`permutation_test()`, iris"
    yield as_ratio(job, own, "`permutation_test_score`, ten folds", its_time, 30)


def many_groups():
    frame = generate(200_000, 20, 200)[0]
    size = "200,000 × 20, 200 groups"
    yield within(f"`hotelling()`, {size}", discriminant("g ~ .", frame).hotelling, 0.3)
    for rows in (200_000, 20_000):
        fit = partial(discriminant, "g ~ .", frame.head(rows), doubt=0.05)
        yield within(f"Fit with `doubt=0.05`, {rows:,} × 20, 200 groups", fit, 1)


def lone_levels():
    frame = generate(5_000, 5, 2)[0]
    frame["site"] = pd.Categorical(np.concatenate([np.arange(1, 1_001), np.zeros(4_000, int)]))
    fit = partial(discriminant, "g ~ .", frame)
    job = "Fit and `summary()`, 5,000 rows, 1,000 levels of one row each"
    yield within(job, lambda: str(fit().summary()), 2)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="sklearn")
    str(discriminant("species ~ .", datasets.load_iris()).summary())  # imports statsmodels
    parts = (
        two_groups,
        two_groups_by_column,
        small,
        tall,
        wide,
        missing,
        permutation,
        many_groups,
        lone_levels,
    )
    asked = [name for name in sys.argv[1:] if not name.startswith("--")]
    table = [row for part in parts if part.__name__ in asked or not asked for row in part()]
    table = [[*row[:-1], "yes" if row[-1] else "no"] for row in table]
    header = ["job", "ours", "peer", "its time", "ratio", "goal", "met"]
    print(tabulate(table, header, "pipe", disable_numparse=True))
