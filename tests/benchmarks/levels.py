"""Measure how often each test rejects a true null at 5%.

Run: python tests/benchmarks/levels.py [SAMPLES]. Exits with 1 if a level that should hold is
further from 4% to 6% than the simulation explains.
"""

import sys

import numpy as np
import pandas as pd
from tabulate import tabulate

from dfdiscrim import DiscriminantError, discriminant
from dfdiscrim.stats.box_m import box_test, box_verdict_pvalue
from dfdiscrim.stats.hotelling import hotelling_unequal
from dfdiscrim.stats.manova import multivariate_tests, rao_f, wilks_pvalue
from dfdiscrim.stats.mardia import mardia, relative_kurtosis

SAMPLES = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
RANDOM = np.random.default_rng(0)
NOISE = {
    "normal": RANDOM.standard_normal,
    "t(5)": lambda shape: (
        RANDOM.standard_normal(shape) / np.sqrt(RANDOM.chisquare(5, shape[1]) / 5)
    ),
    "exponential": RANDOM.standard_exponential,
    "lognormal": lambda shape: RANDOM.lognormal(size=shape),
}


def residuals_of(counts, p, noise="normal"):
    """Each group's, as columns x rows."""
    groups = [NOISE[noise]((p, n)) for n in counts]
    return [group - group.mean(axis=1, keepdims=True) for group in groups]


def whitened(residuals):
    rows = np.hstack(residuals)
    covariance = rows @ rows.T / (rows.shape[1] - len(residuals))
    return np.linalg.solve(np.linalg.cholesky(covariance), rows)


def roots(p, q, df, signal=0.0):
    """The roots of inv(E) H, where the means differ in one dimension by `signal`."""
    errors = RANDOM.standard_normal((p, df))
    between = RANDOM.standard_normal((p, q))
    between[0, 0] += signal
    scaled = np.linalg.solve(np.linalg.cholesky(errors @ errors.T), between)
    return np.linalg.svd(scaled, compute_uv=False) ** 2


def of_means(p, q, df):
    log_wilks = -np.log1p(roots(p, q, df, signal=1000)[1:]).sum()
    second_axis = [wilks_pvalue(log_wilks, p - 1, q - 1, df), rao_f(log_wilks, p - 1, q - 1, df)[3]]
    return [*multivariate_tests(roots(p, q, df), p, q, df)["pvalue"], *second_axis]


def of_unequal_means(counts, p, ratio):
    groups = [spread * RANDOM.standard_normal((p, n)) for spread, n in zip((ratio, 1), counts)]
    means = np.array([group.mean(axis=1) for group in groups])
    covariances = np.array([np.cov(group) for group in groups])
    pair = (np.array([0]), np.array([1]))
    return hotelling_unequal(means, covariances, np.array(counts), pair)["pvalue"]


def of_covariances(counts, p, noise, ratio=1):
    residuals = residuals_of(counts, p, noise)
    residuals[0] *= ratio
    dfs = np.array(counts) - 1
    scatters = np.array([rows @ rows.T for rows in residuals])
    logs = np.linalg.slogdet(scatters / dfs[:, None, None])[1]
    arguments = (logs, np.linalg.slogdet(scatters.sum(axis=0) / dfs.sum())[1], dfs, p)
    kurtosis = relative_kurtosis(lambda work: [work(whitened(residuals), None)], p, dfs + 1)
    exact = box_verdict_pvalue(*arguments)
    adjusted = box_verdict_pvalue(*arguments, kurtosis)
    return [exact, box_test(*arguments)["pvalue"], adjusted, 50 * exact, 50 * adjusted]


def of_normality(counts, p, pooled):
    residuals = residuals_of(counts, p)
    rows = whitened(residuals) if pooled else np.hstack([whitened([one]) for one in residuals])
    return mardia(lambda work: [work(rows, None)], p, np.array(counts), pooled)["pvalue"]


def after_selection(sizes, p, enter, noise):
    """The p-values of the selected fit, and of its terms as a new formula."""
    codes = np.repeat(range(len(sizes)), sizes)
    data = pd.DataFrame(NOISE[noise]((p, len(codes))).T).add_prefix("x").assign(g=codes)
    try:
        selected = discriminant("g ~ .", data).stepwise(enter=enter, stay=enter)
    except DiscriminantError:  # no term entered
        return [1, 1]
    refitted = discriminant(" + ".join(selected.means.columns), data, "g")
    return [fit.manova().loc["Wilks", "pvalue"] for fit in (selected, refitted)]


def report(test, cases, headers, judged, least=0.05):
    """Print the rejection rates, and say whether the first `judged` lie from `least` to 5%."""
    rates = [(np.array([test(*case) for _ in range(SAMPLES)]) < 0.05).mean(0) for case in cases]
    rows = [[str(case), *row] for case, row in zip(cases, rates)]
    print(tabulate(rows, headers, floatfmt=".3f"), end="\n\n", flush=True)
    allowed = 0.01 + 3 * np.sqrt(0.05 * 0.95 / SAMPLES)
    judged_rates = np.array(rates)[:, :judged]
    return ((least - allowed <= judged_rates) & (judged_rates <= 0.05 + allowed)).all()


def main():
    designs = [(2, 2, 3), (3, 2, 9), (5, 4, 5), (5, 4, 45), (4, 2, 147), (10, 9, 20), (20, 19, 22)]
    tests = ["Wilks", "Pillai", "Hotelling-Lawley", "Roy", "second axis", "the same by Rao's F"]
    unequal = [((15, 100), 4, 2), ((15, 100), 2, 2), ((100, 15), 5, 2), ((10, 10), 3, 3)]
    samples = [((12, 12, 12), 10), ((4, 4), 3), ((15, 100), 4), ((50, 50, 50), 4), ((300, 300), 8)]
    box = ["exact", "chi-square", "adjusted", "exact at 0.1%", "adjusted at 0.1%"]
    not_normal = [(*sample, noise) for noise in list(NOISE)[1:] for sample in samples]
    unequal_spreads = [((15, 100), 4, "normal", 2), ((15, 100), 2, "normal", 2)]
    shapes = [((7, 5), 2), ((12, 12, 12), 10), ((5,) * 12, 3), ((50, 50, 50), 4), ((60, 60), 50)]
    whitenings = [(*shape, pooled) for shape in shapes for pooled in (True, False)]
    selections = [
        ((20, 20), 2, 0.15, "normal"),
        ((20, 20), 2, 0.5, "normal"),
        ((15, 15, 15), 3, 0.5, "normal"),
        ((30, 30), 30, 0.15, "normal"),
        ((10, 40), 5, 0.15, "lognormal"),
    ]
    held = [
        report(after_selection, selections, ["sizes, p, enter", "selected", "refitted"], 1, 0),
        report(of_means, designs, ["p, q, df", *tests], 5),
        report(of_unequal_means, unequal, ["sizes, p, SD ratio", "Krishnamoorthy-Yu"], 1),
        report(of_covariances, [(*sample, "normal") for sample in samples], ["Box", *box], 1),
        report(of_normality, whitenings, ["sizes, p, pooled", "skewness", "kurtosis"], 2),
    ]
    report(of_covariances, not_normal, ["Box, not normal", *box], 0)
    report(of_covariances, unequal_spreads, ["Box's power", *box], 0)
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
