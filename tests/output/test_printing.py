"""What the summaries of fits print and export."""

import csv
import io
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from wcwidth import wcswidth

from dfdiscrim import datasets, discriminant

AWKWARD = ["<b>", "a_b & 5%", "x|y", "=1+1", "$x$", "[1]\\ `#~^{"]


@pytest.fixture
def awkward(normal_frame):
    data = normal_frame([20] * 6, 3).rename(columns={"x0": "$\\frac$", "x1": "<i>"})
    return discriminant(
        "g ~ .", data.assign(g=data.g.map(dict(zip(sorted(set(data.g)), AWKWARD)))), doubt=0.1
    )


def test_the_summary_in_order(flies):
    text = " ".join(str(flies.with_rule(doubt=0.05).summary()).split())
    parts = [
        "race ~ trait1 + trait2",
        "Rows used",
        "6.4655",
        "one if score >= 48.2376",
        "but doubtful if 46.55",
        "18.3968",
        "38.7301",
        "10-fold cross-validation",
        "normal theory",
        "Doubtful region",
        "5 of the 22",
    ]
    assert re.search(".*".join(map(re.escape, parts)), text, re.DOTALL)
    assert flies.summary().tables[1].equals(flies.anova())


@pytest.mark.parametrize(
    ("groups", "p", "options"),
    [
        (26, 16, {"doubt": 0.3}),
        (2, 200, {}),
        (4, 200, {}),
        (5, 3, {"covariance": "separate"}),
        (60, 2, {}),
        (3, 2, {"costs": [[0, 1, 2], [1, 0, 1], [1, 1, 0]]}),
    ],
)
def test_everything_prints_within_80_columns(normal_frame, groups, p, options):
    data = normal_frame([max(10, p)] * groups, p, 2).add_prefix(
        "a rather long name, 長い名前の変数 " * 2
    )
    fit = discriminant(
        ".", data.iloc[:, :-1], "長い名前のグループ" * 4 + data.iloc[:, -1], **options
    )
    records = [fit, fit.summary(), fit.error_rates(), fit.canonical(), fit.doubtful_bounds(0.3)]
    for record in records + ([] if "covariance" in options else [fit.pairwise()]):
        lines = repr(record).splitlines()
        assert max(map(wcswidth, lines)) <= 80
        assert len(lines) < 260
        assert ElementTree.fromstring(record._repr_html_()).find("h3") is not None


@pytest.mark.parametrize("offset", [0, 1e7])
def test_the_printed_equation_reproduces_predict(offset):
    data = datasets.load_penguins().dropna().eval(f"body_mass_g = body_mass_g + {offset}")
    fit = discriminant("sex ~ bill_length_mm + bill_depth_mm + body_mass_g", data, costs=[2, 1])
    score, cutoff = re.search(
        r"score = (.*?)female if score >= (\S+),", " ".join(str(fit.summary()).split())
    ).groups()
    assert (data.eval(score) >= float(cutoff)).equals(fit.predict() == "female")


def test_exports_hold_every_predictor_of_the_functions(normal_frame):
    fit = discriminant("g ~ .", normal_frame([20] * 6, 9))
    summary = fit.summary()
    assert "Showing" in str(summary)
    for text in (summary.as_latex(), summary.as_csv(), summary.as_html(), summary.as_markdown()):
        assert "Showing" not in text
    assert any(table.equals(fit.params.T) for table in summary.tables)


def test_labels_stay_text(awkward):
    summary = awkward.summary()
    page = ElementTree.fromstring(summary.as_html())
    assert set(AWKWARD) <= {"".join(cell.itertext()) for cell in page.iter("th")}
    assert page.find(".//b") is None and "$x$" not in summary.as_html()
    cells = [cell for row in csv.reader(io.StringIO(summary.as_csv())) for cell in row]
    assert "'=1+1" in cells and "x|y" in cells and not any(cell.startswith("=") for cell in cells)
    assert str(awkward.means.iloc[0, 0]) in cells
    assert all(
        text in summary.as_markdown() for text in (r"x\|y", "&lt;b&gt;", r"\$x\$", r"a\_b &amp; 5%")
    )
    assert all(
        text in summary.as_latex()
        for text in (r"a\_b \& 5\%", r"\$x\$", r"\textless{}b", r"\toprule")
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(awkward, flies, tmp_path):
    body = awkward.summary().as_latex() + flies.summary().as_latex()
    (tmp_path / "t.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    run = subprocess.run(
        ["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout


def test_slow_imports_are_lazy():
    script = "import sys, dfdiscrim; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "dfdiscrim" in loaded
    assert not loaded & {
        "scipy.stats",
        "scipy.special",
        "statsmodels",
        "matplotlib",
        "sklearn",
        "dask",
        "tabulate",
    }
