"""The screen shortens a summary, and exports are whole."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

from dfdiscrim import Summary
from dfdiscrim.output.document import Brief, Condition, Equation, Equations, Facts, Number, Text
from dfdiscrim.output.summary import shortened


def screens(summary):
    return [str(summary), summary.as_text(), summary._repr_html_()]


def exports(summary):
    return [summary.as_html(), summary.as_latex(), summary.as_markdown(), summary.as_csv()]


def csv_rows(summary):
    return list(csv.reader(io.StringIO(summary.as_csv())))


def test_only_the_screen_cuts_a_table():
    frame = pd.DataFrame(np.ones((31, 20))).add_prefix("col").add_prefix("row", axis=0)
    frame = frame.rename(index={"row30": "Total"})
    table = shortened("T", frame, "fit.all", 5, 3, totals=1, footer="Mind.")
    summary = Summary("S", [table])
    for text in screens(summary):
        assert "Mind. Showing 5 of 30 rows and 3 of 20 columns; see fit.all." in text
        assert all(label in text for label in ("row4", "col2", "Total"))
        assert "row5" not in text
        assert "col3" not in text
    for text in exports(summary):
        assert all(label in text for label in ("row29", "col19", "Mind."))
        assert "Showing" not in text
    assert summary.tables[0].equals(frame)


def test_what_is_cut_is_never_formatted():
    class Unprintable:
        def __str__(self):
            raise AssertionError

    frame = pd.DataFrame([["a", Unprintable()]])
    for text in screens(Summary("S", [shortened("T", frame, "fit.all", columns=1)])):
        assert "1 of 2 columns" in text


def test_a_brief_is_built_whole_only_for_exports():
    calls = []

    def whole():
        calls.append("built")
        return [shortened("Everything", pd.DataFrame({"a": [1]}), "fit.all")]

    summary = Summary("S", [Brief([Text("", ["A glimpse"])], whole)])
    assert all("A glimpse" in text for text in screens(summary))
    assert not calls
    assert all("Everything" in text and "glimpse" not in text for text in exports(summary))
    assert summary.tables[0].attrs["title"] == "Everything"


def test_a_number_is_printed_as_its_text_and_stored_as_its_value():
    summary = Summary("S", [Facts([("Log det", Number(-9.958512345678, "-9.9585"))])])
    assert all("-9.9585" in text and "-9.95851" not in text for text in screens(summary))
    assert ["Log det", "-9.958512345678"] in csv_rows(summary)


@pytest.fixture
def equations():
    rules = [
        Condition("one", lower=48.237566, otherwise="two"),
        Condition("but doubtful", 46.55, 49.92),
        Condition("low", upper=-0.0),
    ]
    equation = Equation("score", [-5.8232612, 2.5e-7, -1.0], ["x_1", "a-b", None], rules)
    return Summary("S", [Equations("Function", [equation], 6, "fit.all")])


def test_equations_print_with_their_conditions(equations):
    assert str(equations).splitlines()[3:-1] == [
        "Function",
        "  score = -5.82326*x_1 + 2.5e-07*`a-b` - 1",
        "    one if score >= 48.2376, otherwise two",
        "    but doubtful if 46.55 <= score <= 49.92",
        "    low if score <= 0",
    ]


def test_only_the_screen_cuts_an_equation():
    equation = Equation("score", np.ones(200), [f"v{i}" for i in range(200)], [])
    summary = Summary("S", [Equations("Function", [equation], 6, "fit.all")])
    for text in screens(summary):
        assert "1*v9 + ..." in " ".join(text.split())
        assert "Showing 10 of 200 terms; see fit.all." in text
    assert all("v199" in text and "Showing" not in text for text in exports(summary))
