"""The wait for a tuned fit and its first summary, beside ten folds of a 300-tree forest.

Run: python tests/benchmarks/waits.py. It needs R; see real_data.py. Exits with 1 if a fit and its
summary are not twice as fast as the forest.
"""

import sys

import numpy as np
import pandas as pd
import real_data
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score
from tabulate import tabulate
from timing import once

from dfdiscrim import datasets, discriminant

JOBS = {
    "PimaIndiansDiabetes2": ({"missing": "use", "doubt": 0.05}, False),
    "credit_data": ({"missing": "use"}, True),
    "ad_data": ({"doubt": 0.05}, True),
    "mayonnaise": ({"subject": "sample"}, False),
}


def measure(name, options, calibrates):
    frame, group = real_data.load(name)
    predictors = pd.get_dummies(frame.drop(columns=group)).to_numpy(dtype=float)
    if "subject" in options:
        frame = frame.copy().assign(sample=np.arange(len(frame)) // 3)

    def ours():
        fit = discriminant(".", frame, group=group, family="auto", **options)
        (fit.calibrated() if calibrates else fit).summary().as_text()

    def forest():
        cross_val_score(RandomForestClassifier(300), predictors, frame[group].to_numpy(), cv=10)

    asked = [f"{key}={value}" for key, value in options.items()] + ["calibrated"] * calibrates
    our_time, its_time = once(ours), once(forest)
    return [name, ", ".join(asked), our_time, its_time, its_time / our_time]


if __name__ == "__main__":
    discriminant("race ~ .", datasets.load_flies()).summary().as_text()  # imports, on both sides
    rows = [measure(name, *job) for name, job in JOBS.items()]
    print(
        tabulate(rows, ["data", "auto, with", "s", "forest's s", "ratio"], "pipe", floatfmt=".1f")
    )
    sys.exit(min(row[-1] for row in rows) < 2)
