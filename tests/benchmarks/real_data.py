"""Real data sets for the benchmarks, from the R packages that publish them.

They need Rscript with MASS, mlbench, mclust, rrcov, modeldata and pls, and sda for singh2002. To
do without R, set REAL_DATA to a folder that holds each one as NAME.csv,
as R's write.csv gives it.
"""

import io
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

import pandas as pd


class Source(NamedTuple):
    package: str
    group: str
    dropped: tuple[str, ...] = ()


SOURCES = {
    "biopsy": Source("MASS", "class", ("ID",)),
    "crabs": Source("MASS", "sex", ("index",)),
    "fgl": Source("MASS", "type"),
    "Pima.te": Source("MASS", "type"),
    "Pima.tr": Source("MASS", "type"),
    "Pima.tr2": Source("MASS", "type"),
    "Glass": Source("mlbench", "Type"),
    "Ionosphere": Source("mlbench", "Class", ("V2",)),  # V2 is constant
    "LetterRecognition": Source("mlbench", "lettr"),
    "PimaIndiansDiabetes2": Source("mlbench", "diabetes"),
    "Satellite": Source("mlbench", "classes"),
    "Sonar": Source("mlbench", "Class"),
    "Vehicle": Source("mlbench", "Class"),
    "Vowel": Source("mlbench", "Class", ("V1",)),  # V1 is the speaker
    "banknote": Source("mclust", "Status"),
    "diabetes": Source("mclust", "class"),
    "thyroid": Source("mclust", "Diagnosis"),
    "wdbc": Source("mclust", "Diagnosis", ("ID",)),
    "fish": Source("rrcov", "Species"),
    "hemophilia": Source("rrcov", "gr"),
    "olitos": Source("rrcov", "grp"),
    "pottery": Source("rrcov", "origin"),
    "salmon": Source("rrcov", "Origin", ("Gender",)),
    "soil": Source("rrcov", "F", ("D",)),  # D is the year of sampling
    "wolves": Source("rrcov", "class", ("location", "sex")),  # the class is made of these two
    "ad_data": Source("modeldata", "Class"),
    "credit_data": Source("modeldata", "Status"),
    "mayonnaise": Source("pls", "oil.type", ("train",)),
    "singh2002": Source("sda", "y"),
}

_WRITE_CSV = """
found <- get(data(list = "{name}", package = "{package}"))
if ("NIR" %in% names(found)) found <- data.frame(unclass(found$NIR), found[c("oil.type", "train")])
if (!is.data.frame(found)) found <- data.frame(found$x, y = found$y)
write.csv(found, row.names = FALSE)
"""


def load(name):
    """A frame of the predictors and the group, missing values included, and the group's name.

    The crabs have four groups, by species and sex.
    """
    source = SOURCES[name]
    frame = as_published(name).drop(columns=list(source.dropped))
    if name == "crabs":
        frame["sex"] = frame.pop("sp") + frame["sex"]
        return frame.rename(columns={"sex": "kind"}), "kind"
    return frame, source.group


def as_published(name):
    """Every column, such as Vowel's speaker (V1) and the crabs' species and sex."""
    if folder := os.environ.get("REAL_DATA"):
        return pd.read_csv(Path(folder, f"{name}.csv"))
    script = _WRITE_CSV.format(name=name, package=SOURCES[name].package)
    written = subprocess.run(
        ["Rscript", "-"], input=script, stdout=subprocess.PIPE, text=True, check=True
    )
    return pd.read_csv(io.StringIO(written.stdout))
