"""The coverage of the 95% confidence intervals of canonical loadings and of pairs' coefficients.

Run: python tests/benchmarks/loadings.py [SAMPLES]. Exits with 1 if a kind of interval covers under
88% in a design that it is meant for.
"""

import sys

import numpy as np
import pandas as pd
from tabulate import tabulate

from dfdiscrim import discriminant, from_statistics

SAMPLES = int(sys.argv[1]) if len(sys.argv) > 1 else 100
LEAST_COVERAGE = 0.88
DRAWS = 100
RANDOM = np.random.default_rng(0)
NOISE = {  # each with unit variance
    "normal": RANDOM.standard_normal,
    "t(5)": lambda shape: RANDOM.standard_t(5, shape) * np.sqrt(3 / 5),
    "exponential": RANDOM.standard_exponential,
}
MEANS = {
    "one variable": [[0, 0, 0], [2, 0, 0]],
    "weak": [[0] * 6, [0.8, 0.6, 0.3, 0, 0, 0]],
    "two axes": [[0, 0, 0, 0], [3, 1, 0, 0], [1, 1.5, 1.2, 0]],
    "close roots": [[0, 0, 0, 0], [3, 0, 0, 0], [1.5, 2.4, 0, 0]],
    "one of twelve": [[0] * 12, [1.2] + [0] * 11],
}


def coverage(means, sizes, correlation, noise, rows_per_subject=1):
    """Loadings x variables and axes, and the pairs' coefficients if there are no subjects."""
    means = pd.DataFrame(MEANS[means], dtype=float).add_prefix("x")
    width = means.shape[1]
    cov = correlation + (1 - correlation) * np.eye(width)
    truth = from_statistics(means, cov, sizes)
    codes = np.repeat(means.index, sizes)
    subjects = np.repeat(np.arange(len(codes)), rows_per_subject)
    loadings = []
    slopes = []
    for _ in range(SAMPLES):
        errors = NOISE[noise]((len(codes), width))[subjects]
        if rows_per_subject > 1:  # half of the variance lies between subjects
            errors = (errors + NOISE[noise](errors.shape)) / np.sqrt(2)
        data = means.loc[codes[subjects]] + errors @ np.linalg.cholesky(cov).T
        subject = "subject" if rows_per_subject > 1 else None
        data = data.reset_index(names="g").assign(**{subject: subjects} if subject else {})
        fit = discriminant("g ~ .", data, subject=subject)
        loadings.append(loadings_covered(fit.canonical(), truth.canonical()))
        if not subject:
            slopes.append(covers(fit.pairwise().conf_int(), truth.pairwise().coefficients))
    standardized, structure = np.mean(loadings, axis=0).reshape(2, -1)
    coefficients = np.mean(slopes, axis=0) if slopes else np.array([np.nan])
    return [f(part) for part in (standardized, structure, coefficients) for f in (np.mean, np.min)]


def loadings_covered(fitted, true):
    """An axis's sign is arbitrary, so the true one is turned to agree with the fitted one."""
    signs = np.sign((fitted.standardized * true.structure).sum())
    values = [(true.standardized * signs).T, (true.structure * signs).T]
    return covers(fitted.conf_int(DRAWS), values)


def covers(intervals, truth):
    truth = np.ravel(truth)
    slack = 1e-12  # a true correlation of 1 may round to more
    return (intervals["ci_low"] - slack <= truth) & (truth <= intervals["ci_high"] + slack)


def main():
    designs = [
        ("one variable", [11, 11], 0, "normal"),
        ("weak", [15, 60], 0.5, "normal"),
        ("two axes", [12, 20, 30], 0.5, "normal"),
        ("two axes", [50, 50, 50], 0.8, "normal"),
        ("two axes", [20, 20, 40], 0.3, "t(5)"),
        ("one variable", [15, 40], 0.3, "exponential"),
        ("one variable", [5, 5], 0.3, "normal", 8),
        ("weak", [10, 10], 0, "normal"),  # significant in about one sample of four
        ("one of twelve", [20, 20], 0, "normal"),
        ("close roots", [20, 20, 20], 0, "normal"),
    ]
    rates = np.array([coverage(*design) for design in designs])
    headers = ["means, sizes, correlation, noise, rows per subject"]
    headers += ["standardized", "least", "structure", "least", "coefficients", "least"]
    rows = [[str(design), *row] for design, row in zip(designs, rates)]
    print(tabulate(rows, headers, floatfmt=".2f"))
    is_normal = np.array([design[3] == "normal" for design in designs])
    judged = np.concatenate([rates[:, 0], rates[:, 2], rates[is_normal, 4]])
    return 0 if np.nanmin(judged) >= LEAST_COVERAGE else 1


if __name__ == "__main__":
    sys.exit(main())
