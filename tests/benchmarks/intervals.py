"""The simulated coverage of the 95% confidence intervals for error rates, comparisons and shares.

    python tests/benchmarks/intervals.py [samples] [word of a design's name]

The truth is what the rule that was fitted to a sample does on very many new items. The script
prints a table in Markdown, and fails if some coverage is under 88% beyond simulation error.
"""

import sys
import time
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dfdiscrim import DiscriminantError, compare, discriminant

LEAST_COVERAGE = 0.88
NEW_ROWS = 6000  # of each group
FIGURES = ["group", "total", "accuracy", "auc", "sens, spec", "ppv, npv"]


@dataclass
class Design:
    """`sizes` count subjects, each with `rows` rows, whose own effect has the SD `spread`."""

    name: str
    sizes: tuple
    columns: int
    distance: float
    noise: str = "normal"
    rows: int = 1
    spread: float = 0.0
    crossed: bool = False
    options: dict = field(default_factory=dict)
    call: dict = field(default_factory=dict)
    selects: bool = False
    test_sizes: tuple = ()
    slowness: int = 1  # a slow design gets so many times fewer samples

    def draw(self, random, sizes, rows=None):
        rows = rows or self.rows
        codes = np.repeat(np.arange(len(sizes)), np.multiply(sizes, rows))
        subjects = np.arange(len(codes)) // rows
        if self.crossed:
            subjects %= sizes[0]
        shape = (len(codes), self.columns)
        if self.noise == "skewed":
            values = random.lognormal(0, 0.8, shape) / 1.3
        elif self.noise == "heavy":
            values = random.standard_normal(shape) / np.sqrt(random.chisquare(3, (len(codes), 1)))
        else:
            values = random.standard_normal(shape)
        if self.noise == "unequal":
            values[codes == 0] *= 2.5
        values += self.spread * random.standard_normal(shape)[subjects]
        # The groups lie at the corners of a regular simplex, as far as the columns allow.
        values[np.arange(len(codes)), codes % self.columns] += self.distance / np.sqrt(2)
        return pd.DataFrame(values).add_prefix("x").assign(g=codes, subject=subjects)

    def fit(self, data, columns=None):
        formula = "g ~ " + " + ".join(f"x{j}" for j in columns or range(self.columns))
        has_subjects = self.rows > 1 and "folds" not in self.call
        fit = discriminant(
            formula, data, subject="subject" if has_subjects else None, **self.options
        )
        return fit.stepwise() if self.selects else fit

    def population(self, random):
        return self.draw(random, [NEW_ROWS] * len(self.sizes), rows=1)


def with_subjects(name, subjects, distance, groups=2, **more):
    return Design(name, (subjects,) * groups, 4, distance, rows=8, spread=1.0, **more)


RATES = [
    Design("15 + 15, no signal", (15, 15), 3, 0),
    Design("15 + 15, δ = 1", (15, 15), 5, 1),
    Design("6 + 6, δ = 2.5", (6, 6), 2, 2.5),
    Design("30 + 30, δ = 4", (30, 30), 4, 4),
    Design("100 + 100, p = 30, δ = 0.5", (100, 100), 30, 0.5),
    Design("12 + 100, unequal spreads", (12, 100), 3, 2.5, "unequal"),
    Design("30 + 30, skewed", (30, 30), 4, 1.5, "skewed"),
    Design("30 + 30, t on 3 df", (30, 30), 4, 1.5, "heavy"),
    Design("40 + 40, priors 0.98 and 0.02", (40, 40), 3, 2.5, options={"priors": [0.98, 0.02]}),
    Design("6 groups of 5 to 60", (5, 8, 12, 20, 40, 60), 6, 2.5),
    Design("3 × 25, quadratic", (25, 25, 25), 4, 1.5, options={"covariance": "separate"}),
    Design(
        "Repeated folds, stepwise, δ = 1.5",
        (20, 20),
        10,
        1.5,
        selects=True,
        call={"repeats": 4},
        slowness=3,
    ),
    Design("Stepwise, no signal", (20, 20), 10, 0, selects=True, call={"repeats": 4}, slowness=3),
    Design(
        "One run, shrinkage, p = 60",
        (15, 15),
        60,
        2,
        options={"shrinkage": 0.5},
        call={"repeats": 1},
    ),
    Design(
        "Doubt, 30 + 30", (30, 30), 3, 1.5, options={"doubt": 0.05}, call={"repeats": 3}, slowness=2
    ),
    Design(
        "Bootstrap, 20 + 20", (20, 20), 5, 1, call={"method": "bootstrap", "draws": 40}, slowness=2
    ),
    Design("Test set of 20 + 20", (30, 30), 3, 2, test_sizes=(20, 20)),
    Design("Test set of 8 + 200, unequal spreads", (30, 30), 3, 3, "unequal", test_sizes=(8, 200)),
    with_subjects("3 subjects a group", 3, 2.5, slowness=3),
    with_subjects("6 subjects a group", 6, 2.5, slowness=5),
    with_subjects("10 subjects a group, no signal", 10, 0, slowness=5),
    with_subjects("30 subjects a group", 30, 2.5, slowness=5),
    with_subjects("8 subjects, each in 4 groups", 8, 3, groups=4, crossed=True),
    with_subjects(
        "`folds=` a column of 12 subjects", 6, 2.5, call={"folds": "subject"}, slowness=5
    ),
    with_subjects("Test set of 5 subjects a group", 10, 2.5, test_sizes=(5, 5)),
]
RARE_AND_DEAR = {"priors": [0.98, 0.02], "costs": [1, 30]}
COMPARISONS = [
    Design("20 + 20, δ = 2", (20, 20), 6, 2, slowness=6),
    Design("40 + 40, no signal", (40, 40), 6, 0, slowness=6),
    with_subjects("6 subjects a group", 6, 2.5, slowness=6),
    Design("100 + 100, rare and dear", (100, 100), 6, 2, options=RARE_AND_DEAR, slowness=2),
]
MIXTURES = [
    (Design("30 + 30, δ = 2; 100 items at 0.2", (30, 30), 3, 2), 100, [0.2, 0.8]),
    (Design("12 + 12, δ = 1.5; 1,000 at 0.1", (12, 12), 3, 1.5), 1000, [0.1, 0.9]),
    (Design("20 + 20, no signal; 200 at 0.05", (20, 20), 3, 0), 200, [0.05, 0.95]),
    (Design("30 + 30, δ = 5; 20 at 0.09", (30, 30), 3, 5), 20, [0.09, 0.91]),
    (Design("3 × 30, skewed; 300 at 0, 0.3, 0.7", (30,) * 3, 3, 2.5, "skewed"), 300, [0, 0.3, 0.7]),
    (with_subjects("6 subjects a group; 20 subjects at 0.3", 6, 3), 20, [0.3, 0.7]),
]


def covers(table, truth):
    return (table["ci_low"] - 1e-9 <= truth) & (truth <= table["ci_high"] + 1e-9)


def rates_trial(design, random, population):
    fit = design.fit(design.draw(random, design.sizes))
    call = design.call
    if design.test_sizes:
        call = {"data": design.draw(random, design.test_sizes)}
    rates = fit.error_rates(**call)
    # Each new row is a subject of its own, and the truth needs no interval.
    truth = fit.error_rates(data=population.drop(columns="subject"))
    sizes = np.array(design.test_sizes or design.sizes)
    intervals = rates.intervals.dropna()
    figures = truth.intervals["estimate"]
    figures["accuracy"] = np.diag(truth.matrix) @ sizes / sizes.sum()
    figures = figures[intervals.index].dropna()
    found = covers(intervals.loc[figures.index], figures).to_dict()
    for group, covered in covers(rates.by_group, truth.by_group["error"]).items():
        found[f"group {group}"] = covered
    if "auc" in figures:
        found["AUC bias"] = rates.auc - figures["auc"]
    return found


def comparison_trial(design, random, population):
    data = design.draw(random, design.sizes)
    fits = {"all": design.fit(data), "one": design.fit(data, [0])}
    first, second = (fit.error_rates(data=population[::2]).expected_cost for fit in fits.values())
    return {"difference": covers(compare(fits).loc["one"], second - first)}


def mixture_trial(design, random, items, shares):
    fit = design.fit(design.draw(random, design.sizes))
    mixed = design.draw(random, random.multinomial(items, shares))
    return covers(fit.proportions(mixed), np.array(shares)).to_dict()


def simulate(samples, trial, design, random, *more):
    """Each figure's mean over the samples that can be fitted, and the number of those."""
    found = defaultdict(list)
    for _ in range(samples // design.slowness):
        try:
            for name, value in trial(design, random, *more).items():
                found[name].append(value)
        except DiscriminantError as error:
            if "kept no term" not in str(error):
                raise
    means = {name: np.mean(values) for name, values in found.items()}
    return means, max(map(len, found.values()))


def worst(means, *starts):
    own = [mean for name, mean in means.items() if name.startswith(starts)]
    return min(own, default=np.nan)


def show(name, count, coverages, failures, extra=""):
    cells = ["" if np.isnan(coverage) else f"{100 * coverage:.0f}" for coverage in coverages]
    print(f"| {name} | {count} | {' | '.join(cells)} |{extra}", flush=True)
    error = np.sqrt(LEAST_COVERAGE * (1 - LEAST_COVERAGE) / count)
    if np.nanmin(coverages) < LEAST_COVERAGE - 2 * error:
        failures.append(name)


def main(samples=500, word=""):
    samples = int(samples)
    failures = []
    started = time.process_time()
    print(f"| design | samples | {' | '.join(FIGURES)} | AUC bias |\n|{' --- |' * 9}")
    for design in [design for design in RATES if word in design.name]:
        random = np.random.default_rng(0)
        means, count = simulate(samples, rates_trial, design, random, design.population(random))
        starts = [("group",), ("total",), ("accuracy",), ("auc",), ("sens", "spec"), ("ppv", "npv")]
        bias = f" {means['AUC bias']:+.3f} |" if "AUC bias" in means else " |"
        show(design.name, count, [worst(means, *start) for start in starts], failures, bias)
    print(f"\n| design | samples | coverage |\n|{' --- |' * 3}")
    for design in COMPARISONS:
        name = f"`compare`, {design.name}"
        if word in name:
            random = np.random.default_rng(0)
            population = design.population(random)
            means, count = simulate(samples, comparison_trial, design, random, population)
            show(name, count, list(means.values()), failures)
    for design, items, shares in MIXTURES:
        name = f"`proportions`, {design.name}"
        if word in name:
            random = np.random.default_rng(0)
            means, count = simulate(samples // 2, mixture_trial, design, random, items, shares)
            show(name, count, [min(means.values())], failures)
    print(f"\n{time.process_time() - started:.0f} s")
    if failures:
        sys.exit(f"Coverage is under {LEAST_COVERAGE:.0%} for: {'; '.join(failures)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
