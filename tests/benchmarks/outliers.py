"""The calibration of typicality, and how often the summary calls a clean row an outlier.

Run as `python tests/benchmarks/outliers.py [typicality|clean|masking] [samples]`.
"""

import itertools
import sys
import warnings

import numpy as np
import pandas as pd
import real_data

from dfdiscrim import DiscriminantWarning, discriminant
from dfdiscrim.families.base import FAMILIES

SEPARATE = {"covariance": "separate"}
AUTO = {"shrinkage": "auto"}

DESIGNS = [  # group sizes, columns, the correlation between them, and the options
    ([6, 6], 2, 0.5, {"shrinkage": 0.2}),
    ([15, 15], 4, 0.9, {"shrinkage": 0.5}),
    ([4, 40], 5, 0.3, {**SEPARATE, "pooling": 0.5}),
    ([20, 20], 30, 0.3, {"shrinkage": 0.01}),
    ([30, 30], 50, 0.5, AUTO),
    ([5, 15], 2000, 0.0, {"shrinkage": 0.5}),
    ([20, 20], 500, 0.4, AUTO),
    ([10, 25], 300, 0.2, {**SEPARATE, "shrinkage": 0.3}),
    ([8, 25], 300, 0.0, {**SEPARATE, "shrinkage": 0.3, "pooling": 0.3}),
    ([150, 150], 8, 0.7, {"shrinkage": 0.3}),
    ([30, 30], 4, 0.5, {"subject": "animal"}),
    ([100, 100], 4, 0.5, {"subject": "animal"}),
]


def sample(random, sizes, columns, correlation, per_subject=1):
    """Normal groups. With several rows to a subject, half the variance lies between subjects."""

    def draw(rows):
        common = np.sqrt(correlation) * random.standard_normal((rows, 1))
        return common + np.sqrt(1 - correlation) * random.standard_normal((rows, columns))

    codes = np.repeat(range(len(sizes)), sizes)
    values = draw(len(codes))
    extra = {"g": codes}
    if per_subject > 1:
        extra["animal"] = np.arange(len(codes)) // per_subject
        values = (values + draw(len(codes))[extra["animal"]]) / np.sqrt(2)
    values[:, 0] += codes
    return pd.DataFrame(values).add_prefix("x").assign(**extra)


def fits(design, samples):
    sizes, columns, correlation, options = design
    for seed in range(samples):
        random = np.random.default_rng(seed)
        rows = sample(random, sizes, columns, correlation, 5 if "subject" in options else 1)
        yield discriminant("g ~ .", rows, **options), random


def typicality(samples):
    print("Share of each group's new members under 0.01, 0.05 and 0.5")
    for design in DESIGNS:
        shares = []
        for fit, random in fits(design, samples):
            new = sample(random, [200, 200], *design[1:3])
            own = fit.typicality(new).to_numpy()[np.arange(400), new.g].reshape(2, 200)
            shares.append([(own < alpha).mean(axis=1) for alpha in (0.01, 0.05, 0.5)])
        print(*np.mean(shares, axis=0).round(3), design, flush=True)


CLEAN = [  # further designs for the outliers
    ([4, 4], 2, 0.0, {}),
    ([10, 10], 1, 0.0, {}),
    ([10, 10], 5, 0.5, {}),
    ([3, 60], 4, 0.5, {}),
    ([20, 20], 25, 0.5, {}),
    ([8, 8], 4, 0.5, SEPARATE),
    ([50, 50, 50], 4, 0.5, SEPARATE),
]


def has_outlier(fit):
    return fit.casewise().outlier.any()


def clean(samples):
    print("Share of clean normal samples with an outlier")
    for design in CLEAN + DESIGNS:
        print(f"{np.mean([has_outlier(fit) for fit, _ in fits(design, samples)]):.3f}", design)
    for family in FAMILIES:
        design = ([15, 25], 4, 0.5, {"family": family})
        print(f"{np.mean([has_outlier(fit) for fit, _ in fits(design, samples)]):.3f}", design)
    found = {"g ~ f + x0 + x1": [], "g ~ f * x0 + x1": [], "g ~ x1 + wider": []}
    for seed in range(samples):
        random = np.random.default_rng(seed)
        rows = sample(random, [15, 45], 3, 0.5)
        rows["f"] = random.permutation(np.repeat(range(5), [40, 11, 6, 2, 1]))
        rows["x0"] += 5 * rows.f
        rows["wider"] = rows.x2 * (2 - rows.g)
        for formula, flags in found.items():
            flags.append(has_outlier(discriminant(formula, rows.astype({"f": "category"}))))
    for formula, flags in found.items():
        print(f"{np.mean(flags):.3f}", formula)


def masking(samples):
    print("Blue crabs with misplaced decimal points: the share found, and other rows flagged")
    crabs = real_data.as_published("crabs").query("sp == 'B'").drop(columns=["sp", "index"])
    for errors, factor, columns in itertools.product((1, 5, 20), (10, 0.1), (1, 5)):
        found = []
        for seed in range(samples):
            random = np.random.default_rng(seed)
            rows = crabs.copy()
            miscoded = np.isin(range(100), random.choice(100, errors, replace=False))
            for row in np.flatnonzero(miscoded):
                rows.iloc[row, 1 + random.integers(columns)] *= factor
            outliers = discriminant("sex ~ .", rows).casewise().outlier
            found.append([outliers[miscoded].mean(), outliers[~miscoded].sum()])
        print(
            *np.mean(found, axis=0).round(3), f"{errors} rows times {factor} in {columns} columns"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", DiscriminantWarning)
    jobs = {"typicality": typicality, "clean": clean, "masking": masking}
    for name in sys.argv[1:2] or jobs:
        jobs[name](int(sys.argv[2]) if len(sys.argv) > 2 else 200)
