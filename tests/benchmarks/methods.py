"""Time each public method on shapes and types other than those of speed.py and goals.py.

Run: python tests/benchmarks/methods.py [--cpu] [part ...]
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from timing import generate, once, seconds

from dfdiscrim import compare, discriminant, distributions, load
from dfdiscrim.sklearn import DiscriminantClassifier


def show(name, job, peer=None):
    own = seconds(job, 0.3)
    beside = f"{seconds(peer, 0.3) / own:8.1f} x scikit-learn" if peer else ""
    print(f"  {name:34}{1e3 * own:10.1f} ms{beside}", flush=True)


def drawn(plot):
    figure = plot().figure
    figure.canvas.draw()
    plt.close(figure)


def shapes():
    for shape in ((300, 8, 2), (1_000_000, 12, 2), (200_000, 20, 200)):
        of_shape(*shape)


def of_shape(rows, columns, groups):
    print(f"{rows:,} rows x {columns}, {groups} groups")
    frame, values, labels = generate(rows, columns, groups)
    fit = discriminant("g ~ .", frame)
    row = frame.head(1)
    named = frame.drop(columns="g")
    adapter = DiscriminantClassifier().fit(values, labels)
    peer = LinearDiscriminantAnalysis("lsqr").fit(values, labels)
    show("fit", partial(discriminant, "g ~ .", frame), partial(peer.fit, values, labels))
    show("adapter fit", partial(adapter.fit, values, labels), partial(peer.fit, values, labels))
    for name in ("predict", "predict_proba"):
        show(name, partial(getattr(fit, name), frame), partial(getattr(peer, name), values))
        show(
            f"adapter {name}",
            partial(getattr(adapter, name), values),
            partial(getattr(peer, name), values),
        )
    show(
        "predict one row of a frame",
        partial(fit.predict, row),
        partial(peer.fit(named, labels).predict, named.head(1)),
    )
    for name in (
        "classify",
        "distances",
        "typicality",
        "doubtful_bounds",
        "hotelling",
        "manova",
        "box_m",
        "stepwise",
    ):
        show(name, getattr(fit, name))
    for method in ("loo", "kfold"):
        show(f"error_rates({method!r})", partial(fit.error_rates, method))
    show("fit and summary", lambda: str(discriminant("g ~ .", frame).summary()))
    for name in ("plot", "plot_regions"):
        show(name, partial(drawn, getattr(fit, name)))


def inputs():
    print("Fitting 1,000,000 rows x 20, 2 groups")
    frame = generate(1_000_000, 20, 2)[0]
    for dtype in ("float32", "Float64", "double[pyarrow]"):
        show(
            dtype,
            partial(discriminant, "g ~ .", frame.astype(dict.fromkeys(frame.columns[:-1], dtype))),
        )
    show(
        "2% missing",
        partial(discriminant, "g ~ .", frame.assign(x3=frame.x3.mask(frame.index % 50 == 0))),
    )
    show(
        "a factor of ten levels",
        partial(discriminant, "g ~ .", frame.assign(f=np.resize(list("abcdefghij"), len(frame)))),
    )
    for term in ("scale(x0)", "bs(x0, df=6)", "poly(x0, 3)"):
        show(term, partial(discriminant, f"g ~ . - x0 + {term}", frame))
    for options in ({"doubt": 0.05}, {"shrinkage": "auto"}):
        fit = partial(discriminant, "g ~ .", frame, **options)
        show(f"fit and summary, {options}", lambda fit=fit: str(fit().summary()))


def growth():
    print("Fitting at ten times the rows, columns and groups")
    for shape in ((100_000, 20, 5), (1_000_000, 20, 5), (100_000, 200, 5), (100_000, 20, 50)):
        show(str(shape), partial(discriminant, "g ~ .", generate(*shape)[0]))


def theory():
    print("Theory")
    for df in (None, 24):
        distribution = partial(distributions.anderson, 7, 19, 3, 1.8, df=df)
        show(
            f"1,000 cdf values, df={df}",
            lambda distribution=distribution: distribution().cdf(np.linspace(-8, 5, 1000)),
        )
        show(f"one quantile, df={df}", lambda distribution=distribution: distribution().ppf(0.05))
    frame = generate(20_000, 16, 26)[0]
    for covariance in ("pooled", "separate"):
        show(
            f"normal rates, 26 groups, {covariance}",
            partial(discriminant("g ~ .", frame, covariance=covariance).error_rates, "normal"),
        )
    show("stepwise, 200 candidates", discriminant("g ~ .", generate(2000, 200, 3)[0]).stepwise)
    wide = partial(discriminant, "g ~ .", generate(100, 5000, 3)[0], shrinkage="auto")
    show("fit and summary, 100 rows x 5,000", lambda: str(wide().summary()))


def calls(rows, columns, groups, folder):
    """Each job starts from the frame, since a result keeps what it has worked out."""
    frame, values, labels = generate(rows, columns, groups)
    incomplete = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.05).assign(g=labels)
    fit = partial(discriminant, "g ~ .", frame)
    by_subject = partial(fit, subject=labels + groups * (np.arange(rows) // (5 * groups)))
    with_missing = partial(discriminant, "g ~ .", incomplete, missing="use")
    jobs = {
        "fit": fit,
        "summary()": lambda: str(fit().summary()),
        "summary(full=True)": lambda: str(fit().summary(full=True)),
        "Summary.save, Word": lambda: fit().summary().save(folder / "report.docx"),
        "Summary.save, Excel": lambda: fit().summary().save(folder / "report.xlsx"),
        "describe": lambda: fit().describe(),
        "doubt=0.05": lambda: fit(doubt=0.05),
        "doubtful_bounds(confidence=)": lambda: fit().doubtful_bounds(0.05, confidence=0.9),
        "candidates": lambda: fit().candidates(),
        "casewise": lambda: fit().casewise(),
        "normality": lambda: fit().normality().table,
        "proportions": lambda: fit().proportions(frame),
        "calibrated": lambda: fit().calibrated().predict_proba(),
        "permutation_test": lambda: fit().permutation_test(),
        "compare": lambda: compare({"linear": fit(), "quadratic": fit(covariance="separate")}),
        "error_rates, intervals": lambda: fit().error_rates().intervals,
        "error_rates('kfold')": lambda: fit().error_rates("kfold").total,
        "error_rates('bootstrap')": lambda: fit().error_rates("bootstrap").total,
        "hotelling(equal_cov=False)": lambda: fit().hotelling(equal_cov=False),
        "pairwise().conf_int": lambda: fit().pairwise().conf_int(),
        "contributions": lambda: fit().pairwise().contributions(frame),
        "canonical().conf_int": lambda: fit().canonical().conf_int(),
        "canonical().rotated": lambda: fit().canonical().rotated(),
        "screen": lambda: fit().screen(),
        "stepwise(max_terms=5)": lambda: fit().stepwise(max_terms=5),
        "plot(spread='hull')": lambda: drawn(partial(fit().plot, spread="hull")),
        "plot_regions('LD1', 'LD2')": lambda: drawn(partial(fit().plot_regions, "LD1", "LD2")),
        "save and load": lambda: saved_and_loaded(fit(), folder),
        "subject=, error_rates": lambda: by_subject().error_rates().intervals,
        "subject=, doubt=0.05": lambda: by_subject(doubt=0.05),
        "subject=, 99 permutations": lambda: by_subject().permutation_test(99),
        "missing='use', predict": lambda: with_missing().predict(),
        "missing='use', summary": lambda: str(with_missing().summary()),
        "missing='use', doubt, predict": lambda: with_missing(doubt=0.05).predict(),
        "pooling='auto'": lambda: fit(pooling="auto"),
        "shrinkage, typicality": lambda: fit(shrinkage=0.2).typicality(),
        "adapter, fit_transform": lambda: DiscriminantClassifier().fit_transform(values, labels),
    }
    for family in ("predictive", "robust", "kernel", "neighbors", "auto"):
        jobs[f"family={family!r}, predict"] = lambda family=family: fit(family=family).predict()
    return jobs


def saved_and_loaded(fit, folder):
    fit.save(folder / "model.json")
    return load(folder / "model.json")


def tenfold():
    sizes = [(600, 6, 4), (6_000, 6, 4), (600, 60, 4)]
    print(f"{'ms at rows x columns, 4 groups':36}", *(f"{n:>7,} x {p:<2}" for n, p, _ in sizes))
    with tempfile.TemporaryDirectory() as folder:
        by_size = [calls(*size, Path(folder)) for size in sizes]
        for name, smallest in by_size[0].items():
            smallest()  # makes any imports
            times = [f"{1e3 * once(jobs[name]):12,.0f}" for jobs in by_size]
            print(f"  {name:34}", *times, flush=True)


if __name__ == "__main__":
    plt.switch_backend("agg")
    asked = [name for name in sys.argv[1:] if not name.startswith("--")]
    for part in (shapes, inputs, growth, theory, tenfold):
        if part.__name__ in asked or not asked:
            part()
