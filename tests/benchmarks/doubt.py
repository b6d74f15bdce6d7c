"""Measure what doubt=0.05 and candidates() really give on fresh rows, over many training samples.

Run: python tests/benchmarks/doubt.py [SHARE [TABLE ...]]

SHARE scales the number of samples. The tables are simulated, real, rules, subjects and confidence.
The real data sets come from R. Exits with 1 if a group's mean error is above its stated level, or
its coverage below it, by more than three standard errors.
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import real_data
from tabulate import tabulate

from dfdiscrim import discriminant

ALPHA = 0.05
FRESH = 400  # rows of each group
NOISE = {
    "normal": lambda random, shape: random.standard_normal(shape),
    "skewed": lambda random, shape: (random.lognormal(size=shape) - np.e**0.5) / 2.161,
    "heavy tails": lambda random, shape: (
        random.standard_normal(shape) / np.sqrt(random.chisquare(3, (shape[0], 1)))
    ),
}


class Design(NamedTuple):
    """`draw` gives training rows and fresh rows, with the groups in g."""

    name: str
    draw: Callable
    samples: int
    at_fit: dict | None = None
    afterwards: dict | None = None
    then: Callable = lambda fit: fit


def simulated(noise, sizes, p, distance):
    """Every two groups are `distance` apart."""
    means = np.eye(len(sizes), p) * distance / np.sqrt(2)

    def rows(random, counts):
        codes = np.repeat(range(len(sizes)), counts)
        return pd.DataFrame(NOISE[noise](random, (len(codes), p)) + means[codes]).assign(g=codes)

    name = f"{noise}, δ = {distance:g}, p = {p}; {', '.join(map(str, sizes))}"
    return name, lambda random: (rows(random, sizes), rows(random, FRESH))


def with_subjects(noise, groups, subjects, rows_each, share_between, p=3, distance=2):
    """Fresh rows are of new subjects. `share_between` of the variance lies between subjects."""
    means = np.eye(groups, p) * distance / np.sqrt(2)

    def rows(random, subjects, rows_each):
        owners = np.repeat(np.arange(groups * subjects), rows_each)
        values = share_between**0.5 * NOISE[noise](random, (groups * subjects, p))[owners]
        values += (1 - share_between) ** 0.5 * NOISE[noise](random, (len(owners), p))
        return pd.DataFrame(values + means[owners % groups]).assign(g=owners % groups, s=owners)

    name = (
        f"{noise}; {groups} × {subjects} subjects × {rows_each} rows, {share_between:.0%} between"
    )
    return name, lambda random: (rows(random, subjects, rows_each), rows(random, FRESH, 1))


def real(name, sizes, columns=None, remark=""):
    """`sizes` has the training rows of each group, or their share. The rest are fresh."""
    frame, group = real_data.load(name)
    frame = frame.dropna().rename(columns={group: "g"}).astype({"g": "category"})
    frame = frame if columns is None else frame[[*frame.columns.drop("g")[columns], "g"]]
    members = frame.groupby("g", observed=True).indices
    if not isinstance(sizes, dict):
        sizes = {g: sizes if sizes > 1 else round(sizes * len(rows)) for g, rows in members.items()}

    def draw(random):
        picks = np.concatenate([random.permutation(members[g])[:n] for g, n in sizes.items()])
        return frame.iloc[picks], frame.drop(index=frame.index[picks])

    return f"`{name}`{remark}", draw


def new_speakers():
    frame = real_data.as_published("Vowel").rename(columns={"Class": "g", "V1": "s"})
    frame = frame.astype({"g": "category"})

    def draw(random):
        trained = frame.s.isin(random.permutation(frame.s.unique())[:10])
        return frame[trained], frame[~trained]

    return "`Vowel`, ten speakers, separate covariances", draw


def simulated_designs():
    cases = [
        ("normal", (11, 11), 2, 1.5),
        ("normal", (15, 15), 10, 2),
        ("normal", (5, 100), 10, 0.5),
        ("normal", (30, 30), 20, 2.5),
        ("normal", (39, 1000), 5, 1),
        ("normal", (6, 12, 25, 50, 100), 5, 2),
        ("normal", (60,) * 5, 5, 2.5),
        ("normal", (19, 39, 80, 150, 300), 5, 2),
        ("skewed", (19, 19), 3, 1.5),
        ("skewed", (60,) * 5, 5, 2),
        ("heavy tails", (39, 200), 5, 1),
        ("heavy tails", (60,) * 5, 5, 2),
    ]
    return [Design(*simulated(*case), 600) for case in cases]


def real_designs():
    return [
        Design(*real("wdbc", {"M": 12, "B": 100}, slice(6), ", 6 columns; 12, 100"), 600),
        Design(
            *real("Ionosphere", {"good": 60, "bad": 14}, slice(1, 9), ", V3 to V10; 60, 14"), 600
        ),
        Design(
            *real("thyroid", {"Normal": 60, "Hypo": 12, "Hyper": 12}, None, "; 60, 12, 12"), 600
        ),
        Design(*real("Vehicle", 0.5, None, ", half the rows"), 200),
        Design(*real("Vowel", 0.75, None, ", three quarters"), 300),
        Design(*real("LetterRecognition", 300, None, "; 26 × 300"), 60),
    ]


def rule_designs():
    name, draw = simulated("normal", (40, 60, 80, 100), 4, 2)
    two, draw_two = simulated("skewed", (39, 100), 3, 1.5)
    matrix = [[0, 1, 8, 1], [1, 0, 1, 1], [4, 1, 0, 9], [1, 1, 1, 0]]
    uneven = {"priors": [0.02, 0.08, 0.2, 0.7]}
    return [
        Design(f"{name}; priors at the fit", draw, 500, uneven),
        Design("the same, afterwards", draw, 500, None, uneven),
        Design("the same, then equal priors", draw, 500, uneven, {"priors": "equal"}),
        Design("costs by group, afterwards", draw, 500, None, {"costs": [10, 1, 3, 1]}),
        Design("a cost matrix at the fit", draw, 500, {"costs": matrix}),
        Design(
            f"{two}; priors and costs", draw_two, 500, {"costs": [1, 5]}, {"priors": [0.1, 0.9]}
        ),
    ]


def subject_designs():
    cases = [
        ("normal", 2, 3, 10, 0.8, 500),
        ("normal", 2, 5, 10, 0.8, 500),
        ("skewed", 2, 5, 10, 0.8, 500),
        ("normal", 2, 10, 10, 0.8, 300),
        ("normal", 3, 8, 6, 0.5, 300),
        ("normal", 3, 4, 10, 0.8, 400),
        ("heavy tails", 2, 20, 5, 0.5, 200),
        ("normal", 2, 30, 5, 0.95, 200),
        ("normal", 2, 80, 4, 0.8, 200),
    ]
    designs = [Design(*with_subjects(*case[:-1]), case[-1], {"subject": "s"}) for case in cases]
    return [*designs, Design(*new_speakers(), 150, {"subject": "s", "covariance": "separate"})]


def learned_designs():
    """Rules that tune, select or calibrate, on small samples, and with copies."""
    sonar = real("Sonar", 20, None, "; 20, 20")
    pima = real("Pima.te", 30, None, "; 30, 30")
    normal = simulated("normal", (20, 20), 10, 2.5)
    skewed = simulated("skewed", (25, 25, 25), 4, 2.5)
    subjects = with_subjects("normal", 2, 12, 4, 0.7)
    auto = {"family": "auto"}

    def design(data, rule, samples, at_fit, then=lambda fit: fit):
        return Design(f"{data[0]}; {rule}", data[1], samples, at_fit, None, then)

    def doubled(random):
        training, fresh = pima[1](random)
        return pd.concat([training, training]), fresh

    return [
        design(sonar, "auto", 150, auto),
        design(sonar, "screened", 150, {"shrinkage": "auto"}, lambda fit: fit.screen()),
        design(normal, "auto, calibrated", 150, auto, lambda fit: fit.calibrated()),
        design(normal, "stepwise", 300, {}, lambda fit: fit.stepwise()),
        design(normal, "shrunk, calibrated", 300, {"shrinkage": 0.2}, lambda fit: fit.calibrated()),
        design(skewed, "tuned pooling", 150, {"pooling": "auto"}),
        design(pima, "tuned neighbours", 150, {"family": "neighbors"}),
        design((pima[0], doubled), "doubled, tuned kernel", 150, {"family": "kernel"}),
        design(subjects, "tuned kernel", 100, {"family": "kernel", "subject": "s"}),
    ]


def trial(design, random):
    """For each group: its error, its share decided, its coverage and its stated level."""
    training, fresh = design.draw(random)
    fit = discriminant("g ~ .", training, doubt=ALPHA, **(design.at_fit or {}))
    fit = design.then(fit).with_rule(**(design.afterwards or {}))
    k = len(fit.groups)
    truth = fit.groups.get_indexer(fresh.g)
    decided = pd.Index([*fit.groups, "doubtful"]).get_indexer(fit.predict(fresh))
    covered = fit.candidates(fresh).to_numpy(dtype=bool)[np.arange(len(truth)), truth]
    events = [(decided != truth) & (decided < k), decided < k, covered]
    shares = [np.bincount(truth, event, k) / np.bincount(truth, minlength=k) for event in events]
    stated = np.full(k, ALPHA)
    if not design.name.startswith("normal"):
        stated = np.fmax(stated, fit.doubtful_bounds().guaranteed)
    return [*shares, stated]


def measure(design, share):
    random = np.random.default_rng(0)
    trials = np.array([trial(design, random) for _ in range(max(int(share * design.samples), 5))])
    errors, decided, covered, stated = trials.mean(axis=0)
    spreads = trials.std(axis=0, ddof=1) / np.sqrt(len(trials))
    holds = (errors <= stated + 3 * spreads[0]).all() and (
        1 - covered <= stated + 3 * spreads[2]
    ).all()
    worst = errors.argmax()
    figures = [stated[worst], errors[worst], spreads[0, worst], decided.mean(), covered.min()]
    figures.append(trials[:, 0].max())
    return [design.name, *figures], holds


def share_within_level(sizes, samples):
    """With confidence=0.9: the least share, over the groups, of samples that keep to the level."""
    name, draw = simulated("skewed", sizes, 3, 1.5)
    random = np.random.default_rng(0)
    fresh = pd.concat([draw(random)[1] for _ in range(25)])
    within = []
    for _ in range(samples):
        fit = discriminant("g ~ .", draw(random)[0])
        rates = fit.error_rates(data=fresh, doubt=fit.doubtful_bounds(ALPHA, confidence=0.9))
        matrix = rates.matrix
        within.append(1 - np.diag(matrix) - matrix["doubtful"] <= ALPHA)
    least = np.mean(within, axis=0).min()
    print(f"{name}, confidence 0.9: the level held in {least:.0%} of {samples} samples")
    return least >= 0.9 - 3 * np.sqrt(0.09 / samples)


TABLES = {
    "simulated": simulated_designs,
    "real": real_designs,
    "rules": rule_designs,
    "subjects": subject_designs,
    "learned": learned_designs,
}

if __name__ == "__main__":
    scale = float(sys.argv[1]) if sys.argv[1:] else 1
    verdicts = []
    for table in sys.argv[2:] or [*TABLES, "confidence"]:
        if table == "confidence":
            verdicts += [share_within_level(n, int(300 * scale)) for n in [(45, 200), (80,) * 3]]
            continue
        rows, holds = zip(*(measure(design, scale) for design in TABLES[table]()))
        header = ["data; training rows", "stated", "worst error", "its SE", "decided", "covered"]
        header.append("worst sample")
        formats = ["", ".1%", ".1%", ".1%", ".0%", ".1%", ".0%"]
        print(tabulate(rows, header, "pipe", floatfmt=formats), end="\n\n", flush=True)
        verdicts += holds
    sys.exit(not all(verdicts))
