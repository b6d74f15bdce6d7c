"""Measure the level of every p-value, and the coverage of every interval, that summary() prints.

Run: python tests/benchmarks/summary_levels.py [SAMPLES]. Every figure is read from what the summary
of a real fit prints. Its error rates, which have their own benchmark, are skipped for speed.

A test's figure is the share of all samples in which the summary rejects a true null at 5%:

means      the test to rely on: Krishnamoorthy and Yu's if it is shown, and otherwise the pooled
           one; but neither if it is called rough. With several pairs, any after Holm's adjustment
pooled     the pooled T2 (and so Fisher's ANOVA), whatever the summary says of it
unequal    Krishnamoorthy and Yu's test likewise
MANOVA     the worst of the four tests, unless the pooled tests are disowned
axis 2     the test of the second axis likewise, when the means lie on a line
Box        a verdict of "may be unequal" or "look unequal"

For the distance, `shown` is the share of samples with intervals, `cover` the share of those that
hold the truth, and `miss` the share of all samples with intervals that do not.

Exits with 1 if a judged figure is further from its promise than the simulation explains.
"""

import re
import sys
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from tabulate import tabulate
from tqdm import tqdm

from dfdiscrim import DiscriminantError, DiscriminantWarning, Summary, discriminant
from dfdiscrim.output.document import with_notes_last
from dfdiscrim.results.significance import ClassicalTests

SAMPLES = int(sys.argv[1]) if len(sys.argv) > 1 else 300
RANDOM = np.random.default_rng(0)
DISTANCE = 3
RARE = 0.1  # the share of a factor's rare level
HIGHEST_LEVEL = 0.06
LEAST_COVERAGE = 0.88


def heavy(shape):
    return RANDOM.standard_normal(shape) / np.sqrt(RANDOM.chisquare(5, (shape[0], 1)) / 3)


NOISE = {  # each with unit variance
    "normal": RANDOM.standard_normal,
    "factor": RANDOM.standard_normal,
    "t(5)": heavy,
    "exponential": lambda shape: RANDOM.standard_exponential(shape) - 1,
    "lognormal": lambda shape: RANDOM.lognormal(size=shape) / np.sqrt(np.e * (np.e - 1)),
}


class Design(NamedTuple):
    sizes: tuple[int, ...]
    p: int
    noise: str = "normal"
    spread: float = 1  # of the first group, relative to the others
    covariance: str = "pooled"

    def summary(self, step=0):
        """Each group's mean is `step` beyond the last one's, in the first variable."""
        codes = np.repeat(range(len(self.sizes)), self.sizes)
        values = NOISE[self.noise]((len(codes), self.p))
        values[codes == 0] *= self.spread
        values[:, 0] += step * codes
        data = pd.DataFrame(values).add_prefix("x").assign(g=codes)
        if self.noise == "factor":
            data["f"] = RANDOM.random(len(codes)) < RARE
        try:
            fit = discriminant("g ~ .", data, covariance=self.covariance)
        except DiscriminantError:  # a group without the rare level has no covariance of its own
            return self.summary(step)
        summary = Summary("", with_notes_last(ClassicalTests(fit._fit, 6).content()))
        return " ".join(str(summary).split()), summary.tables


def pvalues(tables, title):
    """Those of the first table whose title matches, or none."""
    for table in tables:
        if re.match(title, table.attrs["title"]):
            return table.filter(like="pvalue").to_numpy().ravel()
    return np.array([])


def under_the_null(design):
    text, tables = design.summary()
    pooled = (pvalues(tables, "Hotelling's T2($|,)") < 0.05).any()
    unequal = pvalues(tables, "Hotelling's T2 for unequal")
    is_rough = "are rough" in text
    disowned = is_rough or len(unequal) > 0
    found = {"unequal": (unequal < 0.05).any()}
    found["means"] = not is_rough and (found["unequal"] if len(unequal) else pooled)
    if design.covariance == "pooled":
        found["pooled"] = pooled
    for place, pvalue in enumerate(pvalues(tables, "Multivariate")):
        found[f"MANOVA {place}"] = pvalue < 0.05 and not disowned
    if design.spread == 1:
        found["Box"] = re.search("(may be|look) unequal", text) is not None
    return found


def with_separated_means(design):
    text, tables = design.summary(DISTANCE)
    if len(design.sizes) > 2:
        return {"axis 2": pvalues(tables, "Canonical")[1] < 0.05 and "assume equal" not in text}
    interval = re.search(r"95% CI (\S+) to (\S+) for normal", text)
    if interval is None:
        return {"shown": False, "miss": False}
    covers = float(interval[1]) <= DISTANCE <= float(interval[2])
    return {"shown": True, "cover": covers, "miss": not covers}


def measure(design):
    rates = pd.DataFrame([under_the_null(design) for _ in range(SAMPLES)]).mean()
    manova = rates.filter(like="MANOVA")
    rates = rates.drop(manova.index).to_dict() | {"MANOVA": manova.max()}
    if design.covariance == "pooled" and design.spread == 1:
        apart = pd.DataFrame([with_separated_means(design) for _ in range(SAMPLES)])
        rates |= apart.astype(float).mean().to_dict()
    return rates


def main():
    warnings.simplefilter("ignore", DiscriminantWarning)
    shapes = [((11, 11), 2), ((8, 60), 3), ((40, 120), 6), ((8, 15, 50), 3)]
    designs = [Design(*shape, noise) for shape in shapes for noise in NOISE]
    designs += [
        Design((12, 12, 12), 10),
        Design((9,) * 5, 5),
        Design((15, 100), 4, spread=2),
        Design((8, 100), 6, spread=2),
        Design((10, 30), 2, spread=1.5),
        Design((15, 100), 4, "exponential", 2),
        Design((12, 40, 60), 3, spread=2),
        *(Design((15, 100), 4, noise, covariance="separate") for noise in NOISE),
    ]
    columns = ["means", "pooled", "unequal", "MANOVA", "axis 2", "Box", "shown", "cover", "miss"]
    measured = [measure(design) for design in tqdm(designs, leave=False)]
    rates = pd.DataFrame(measured, columns=columns)
    rows = [
        [*design, *(None if np.isnan(rate) else rate for rate in row)]
        for design, row in zip(designs, rates.to_numpy())
    ]
    print(tabulate(rows, [*Design._fields, *columns], floatfmt=".2f"))

    allowed = HIGHEST_LEVEL + 3 * np.sqrt(0.05 * 0.95 / SAMPLES)
    is_normal = [design.noise in ("normal", "factor") for design in designs]
    failed = (
        (rates[["means", "MANOVA", "axis 2", "Box"]] > allowed).any(axis=None)
        or (rates["miss"] > 1 - LEAST_COVERAGE).any()
        or (rates.loc[is_normal, "cover"] < LEAST_COVERAGE).any()
    )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
