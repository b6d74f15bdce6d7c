"""Time dfdiscrim beside scikit-learn, patsy and MASS, and check that they agree.

MASS is left out with --no-r, or where Rscript is not found.

Run: python tests/benchmarks/speed.py [--no-r] [--cpu]
"""

import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import patsy
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from tabulate import tabulate
from timing import generate, peak_megabytes, seconds

from dfdiscrim import datasets, discriminant

USE_R = bool(shutil.which("Rscript")) and "--no-r" not in sys.argv


def mass(job, values, labels, ours):
    if not USE_R:
        return np.nan
    with tempfile.TemporaryDirectory() as folder:
        np.ascontiguousarray(values).tofile(f"{folder}/x")
        labels.astype(np.int32).tofile(f"{folder}/g")
        sizes = map(str, [*values.shape, 500 if len(values) < 1000 else 1])
        subprocess.run(
            ["Rscript", Path(__file__).with_name("mass.R"), job, folder, *sizes], check=True
        )
        answer = np.fromfile(f"{folder}/answer")
    np.testing.assert_allclose(answer[1:], ours.to_numpy()[:100].ravel(), atol=1e-8)
    return answer[0]


def report(job, size, ours, peers, in_mass, goal):
    """`peers` maps names to jobs, of which the fastest counts. Without any, MASS is the peer."""
    own = seconds(ours)
    times = {name: seconds(peer) for name, peer in peers.items()} or {"MASS": in_mass}
    name = min(times, key=times.get)
    memory = peak_megabytes(ours), peak_megabytes(peers[name]) if peers else np.nan
    return [
        job,
        size,
        own * 1e3,
        name,
        times[name] * 1e3,
        times[name] / own,
        goal,
        in_mass / own,
        *memory,
    ]


def against_sklearn(kind, rows, columns, groups, fit_goal, posterior_goal=None):
    frame, values, labels = generate(rows, columns, groups)
    options = {"priors": "proportional", "covariance": "pooled" if kind == "linear" else "separate"}
    peer_class = LinearDiscriminantAnalysis if kind == "linear" else QuadraticDiscriminantAnalysis
    solvers = ["lsqr", "eigen"] if kind == "linear" else ["eigen", "svd"]
    fit_again = partial(discriminant, "g ~ .", frame, **options)
    fit = fit_again()
    peer = peer_class(solver=solvers[0]).fit(values, labels)
    posteriors = fit.predict_proba(frame.head(100))
    size = f"{rows:,} x {columns}, {groups}"
    # The peer divides the covariance by n.
    np.testing.assert_allclose(posteriors, peer.predict_proba(values[:100]), atol=1e-3)
    peers = {f"sklearn {s}": partial(peer_class(solver=s).fit, values, labels) for s in solvers}
    in_mass = mass(f"{kind} fit", values, labels, posteriors)
    yield report(f"{kind} fit", size, fit_again, peers, in_mass, fit_goal)
    if posterior_goal:
        peers = {"sklearn": partial(peer.predict_proba, values)}
        in_mass = mass(f"{kind} posteriors", values, labels, posteriors)
        ours = partial(fit.predict_proba, frame)
        yield report(f"{kind} posteriors", size, ours, peers, in_mass, posterior_goal)


def leave_one_out():
    frame, values, labels = generate(1_000_000, 20, 3)
    in_mass = mass(
        "leave-one-out",
        values,
        labels,
        discriminant("g ~ .", frame, priors="proportional").predict_proba(loo=True),
    )
    return report(
        "fit and leave-one-out",
        "1,000,000 x 20, 3",
        lambda: discriminant("g ~ .", frame).error_rates().total,
        {},
        in_mass,
        25,
    )


def with_text():
    frame, _, labels = generate(1_000_000, 20, 3)
    sites = np.random.default_rng(1).choice(["north", "south", "east", "west"], len(frame))
    frame = frame.assign(g=np.array(["adelie", "gentoo", "chinstrap"])[labels], site=sites)
    terms = " + ".join(frame.columns.drop("g"))
    means = patsy.dmatrix(terms, frame, return_type="dataframe").groupby(frame["g"]).mean()
    ours = discriminant(terms, frame, "g").means
    np.testing.assert_allclose(ours, means[ours.columns], atol=1e-10)
    peers = {"patsy.dmatrix": lambda: patsy.dmatrix(terms, frame)}
    return report(
        "fit with text",
        "1,000,000 x 21, 3",
        lambda: discriminant(terms, frame, "g"),
        peers,
        np.nan,
        20,
    )


def small():
    iris = datasets.load_iris()
    values = iris.drop(columns="species")
    labels = iris["species"]
    peers = {
        f"sklearn {s}": lambda s=s: LinearDiscriminantAnalysis(solver=s).fit(values, labels)
        for s in ("svd", "lsqr")
    }
    in_mass = mass(
        "linear fit",
        values.to_numpy(),
        labels.factorize()[0],
        discriminant("species ~ .", iris).predict_proba(),
    )
    return report("small fit", "iris", lambda: discriminant("species ~ .", iris), peers, in_mass, 2)


def import_seconds():
    script = (
        "import time, pandas; start = time.perf_counter(); "
        "import dfdiscrim; print(time.perf_counter() - start)"
    )
    return np.median(
        [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(5)]
    )


if __name__ == "__main__":
    table = [
        *against_sklearn("linear", 1_000_000, 20, 3, 14, 2),
        *against_sklearn("linear", 200_000, 200, 10, 2.5),
        *against_sklearn("quadratic", 1_000_000, 20, 3, 3, 2),
        leave_one_out(),
        with_text(),
        small(),
    ]
    header = [
        "job",
        "size, groups",
        "ms",
        "fastest peer",
        "its ms",
        "ratio",
        "goal",
        "MASS ratio",
        "MB",
        "its MB",
    ]
    formats = ["", "", ".3g", "", ".4g", ".1f", "g", ".0f", ".1f", ".1f"]
    print(tabulate(table, header, "pipe", floatfmt=formats).replace("nan", "   "))
    for name, frame in (
        ("iris", datasets.load_iris()),
        ("1,000,000 rows", generate(1_000_000, 20, 3)[0]),
    ):
        fit = discriminant(".", frame, frame.columns[-1])
        print(
            f"summary() as text, {name}: {1e3 * seconds(lambda fit=fit: str(fit.summary())):.0f} ms"
        )
    print(f"import, on top of pandas: {1e3 * import_seconds():.0f} ms")
