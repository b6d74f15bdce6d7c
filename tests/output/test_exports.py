"""Headings, labels and page layout in each format, and saving."""

import csv
import html
import io
import re
import shutil
import subprocess
import sys
import zipfile
from datetime import UTC, datetime
from xml.etree import ElementTree

import docx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from wcwidth import wcswidth

from dfdiscrim import DiscriminantError, Summary, discriminant
from dfdiscrim.output.document import Condition, Equation, Equations, Facts, Number, Table, Text
from dfdiscrim.output.summary import shortened

SUFFIXES = [".txt", ".html", ".tex", ".md", ".csv", ".docx", ".xlsx"]
needs_pdflatex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


def labelled(labels):
    """A summary that has each label in every place where a user's text can stand."""
    index = pd.Index(labels, dtype=object)
    frame = pd.DataFrame(np.eye(len(labels)), index, index)
    rules = [Condition(label, lower=1.0, otherwise=label) for label in labels]
    sections = [
        Facts([("Weights", label) for label in labels]),
        Table(labels[0], frame, labels[0], labels_from=0),
        Equations("", [Equation("score", np.ones(len(labels)), labels, rules)], 6, "fit.all"),
        Text("", labels),
        Text("", labels, code=True),
    ]
    return Summary("S", sections)


def saved(summary, folder, suffix):
    path = folder / f"report{suffix}"
    summary.save(path)
    return path


def word_rows(path):
    tables = docx.Document(path).tables
    return [[[cell.text for cell in row.cells] for row in table.rows] for table in tables]


def excel_cells(path):
    sheet = openpyxl.load_workbook(path).active
    return [cell for row in sheet.iter_rows() for cell in row if cell.value is not None]


def text_in(path):
    """What a reader of the file would see."""
    if path.suffix == ".docx":
        return "\n".join(cell for table in word_rows(path) for row in table for cell in row)
    if path.suffix == ".xlsx":
        return "\n".join(str(cell.value) for cell in excel_cells(path))
    return html.unescape(path.read_text(encoding="utf-8")).replace(r"\%", "%")


def compile_latex(summary, folder):
    saved(summary, folder, ".tex")
    preamble = r"\documentclass{article}\usepackage{booktabs}"
    (folder / "paper.tex").write_text(preamble + r"\begin{document}\input{report}\end{document}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout
    return run.stdout


@pytest.fixture
def wide_and_long():
    values = -np.random.default_rng(0).random((90, 25))
    frame = pd.DataFrame(values).add_prefix("col").add_prefix("row", axis=0)
    return Summary("S", [shortened("T", frame, "fit.all", labels_from=0)])


@pytest.fixture
def figures():
    frame = pd.DataFrame({"n": [11], "mean": [-1 / 3], "pvalue": [3.5912e-5]}, ["007"])
    rules = [Condition("one", lower=48.237566123, otherwise="two")]
    equation = Equation("score", [5.823261234, -2.5e-7], ["x_1", "y"], rules)
    facts = [("Correct", Number(19 / 22, "86.4%")), ("Shrinkage", Number(0.3125, "0.31 (auto)"))]
    return Summary("S", [Facts(facts), Table("T", frame), Equations("E", [equation], 6, "")])


@pytest.mark.parametrize("suffix", SUFFIXES[1:])
def test_exports_have_a_readers_headings(suffix, tmp_path):
    frame = pd.DataFrame(0.5, ["ppv"], ["ci_low", "wilks", "df_num"])
    summary = Summary("S", [Table("T", frame, own_rows=True)])
    text = text_in(saved(summary, tmp_path, suffix))
    assert all(name in text for name in ("Lower 95%", "Wilks' lambda", "df1", "PPV"))
    assert summary.tables[0].equals(frame)
    assert "ci_low" in str(summary)


def test_a_users_names_are_never_replaced():
    index = pd.Index(["error", "ppv"], name="first")
    frame = pd.DataFrame(1.0, index, ["error", "pvalue", "error"])
    rows = Summary("S", [Table("", frame, labels_from=1)]).as_csv().splitlines()
    assert rows[2:] == ["first,Error rate,pvalue,error", "error,1.0,1.0,1.0", "ppv,1.0,1.0,1.0"]


def test_only_the_innermost_rows_are_ours():
    index = pd.MultiIndex.from_tuples([("error", "auc", "Between")])
    frame = pd.DataFrame({"df": [1]}, index.set_names(["first", "second", "source"]))
    rows = Summary("S", [Table("", frame, own_rows=True)]).as_csv().splitlines()
    assert rows[2:] == ["First group,Second group,Source,df", "error,auc,Between groups,1"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_saved_files_are_whole(wide_and_long, suffix, tmp_path):
    text = text_in(saved(wide_and_long, tmp_path, suffix))
    assert len(set(re.findall(r"row\d+", text))) == 90
    assert len(set(re.findall(r"col\d+", text))) == 25
    assert len(re.findall(r"-\d\.\d", text)) == 90 * 25
    assert "Showing" not in text


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_labels_are_as_typed(suffix, tmp_path):
    labels = ["a\u00a0b", "東京\u3000都", "می\u200cخواهم", "क्\u200dष", "a\u200cb"]
    text = text_in(saved(labelled(labels), tmp_path, suffix))
    assert all(label in text for label in labels)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_control_characters_are_spelt_out(suffix, tmp_path):
    labels = ["a\x00b", "a\x1b[2J", "a\rb", "a\u202eb", "a\ud800b", "a\uffffb", "a\u2028b"]
    text = text_in(saved(labelled(labels), tmp_path, suffix))
    assert all(name in text for name in ("x00", "x1b", "u202e", "ud800", "uffff", "u2028"))
    assert not any(label[1] in text for label in labels)


def test_clipped_labels_stay_distinct():
    alike = [f"mean length of the {side} wing, in millimetres" for side in ("left", "right")]
    frame = pd.DataFrame({"n": 1}, [*alike, "x" * 50 + "end"])
    text = str(Summary("S", [Table("", frame)]))
    assert "left" in text
    assert "right" in text
    assert re.search(r"x\.\.\.x+end", text)
    assert max(map(wcswidth, text.splitlines())) <= 80


def test_a_text_file_clips_no_label(tmp_path):
    frame = pd.DataFrame({"n": [1]}, ["z" * 100])
    assert text_in(saved(Summary("S", [Table("", frame)]), tmp_path, ".txt")).count("z") == 100


def test_latex_sets_equations_as_mathematics(figures):
    text = figures.as_latex()
    assert r"$\textrm{score} = 5.82326 \cdot \textrm{x\_1}$" in text
    assert r"- 2.5{\times}10^{-7} \cdot \textrm{y}$" in text
    assert r"one if $\textrm{score} \geq 48.2376$, otherwise two" in text


@needs_pdflatex
def test_latex_fits_the_page(wide_and_long, tmp_path):
    assert "Overfull" not in compile_latex(wide_and_long, tmp_path)


@needs_pdflatex
def test_latex_tables_of_every_width_fit_the_page(tmp_path):
    tables = [
        Table("", pd.DataFrame(np.full((1, count), value), ["x" * length]), labels_from=0)
        for value in (-1.23e-120, 12.3456)
        for count in (5, 6, 7, 8)
        for length in range(1, 12)
    ]
    summary = Summary("S", tables)
    assert r"\footnotesize" in summary.as_latex()
    assert "Overfull" not in compile_latex(summary, tmp_path)


@needs_pdflatex
def test_latin_labels_compile_and_fit(tmp_path):
    spaces = "\u00a0\u2002\u2003\u2009\u202f\u3000\u200b\u200c\u200d\u200e\u2060\ufeff\u00ad"
    labels = [f"a{space}b" for space in spaces]
    labels += ["δ13C ≥ 3 µm²", "þą «e\u0301»", "[1]\\ `#~^{", "*$x$", "Hawaiʻi", "a\ud800\x00"]
    labels += ["long_name_" * 9, "W" * 60, "MANY WORDS " * 9]
    assert "Overfull" not in compile_latex(labelled(labels), tmp_path)


def test_csv_holds_numbers_at_full_precision(figures):
    rows = list(csv.reader(io.StringIO(figures.as_csv())))
    assert ["007", "11", str(-1 / 3), "3.5912e-05"] in rows
    assert ["Shrinkage", "0.3125", "0.31 (auto)"] in rows
    assert ["x_1", "5.823261234"] in rows
    assert ["one", "48.237566123", "two"] in rows


def test_excel_holds_numbers_with_their_formats(figures, tmp_path):
    cells = excel_cells(saved(figures, tmp_path, ".xlsx"))
    numbers = [cell for cell in cells if cell.data_type == "n"]
    expected = [
        (19 / 22, "0.0%"),
        (0.3125, "General"),
        (11, "0"),
        (-1 / 3, "0.0000"),
        (3.5912e-5, "0.00E+00"),
        (5.823261234, "0.00000"),
        (-2.5e-7, "0.0E+00"),
        (48.237566123, "0.0000"),
    ]
    assert [(cell.value, cell.number_format) for cell in numbers] == expected


def test_excel_labels_stay_text(tmp_path):
    labels = ["=1+1", "007", "#N/A", "-5", "TRUE", "2020-01-02", "@a", "_x0041_"]
    path = saved(labelled(labels), tmp_path, ".xlsx")
    cells = excel_cells(path)
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert set(labels[:-1]) <= {cell.value for cell in cells}
    with zipfile.ZipFile(path) as archive:
        assert any(b"_x005F_x0041_" in archive.read(name) for name in archive.namelist())


def test_word_has_real_tables(figures, tmp_path):
    path = saved(figures, tmp_path, ".docx")
    assert word_rows(path)[1] == [["", "n", "Mean", "p"], ["007", "11", "-0.3333", "3.59e-05"]]
    lines = [paragraph.text for paragraph in docx.Document(path).paragraphs]
    assert "one if score ≥ 48.2376, otherwise two" in lines


def test_word_panels_fit_the_page_and_stay_apart(wide_and_long, tmp_path):
    document = docx.Document(saved(wide_and_long, tmp_path, ".docx"))
    page = document.sections[0]
    room = page.page_width - page.left_margin - page.right_margin
    assert all(sum(column.width for column in table.columns) <= room for table in document.tables)
    kinds = " ".join(type(block).__name__ for block in document.iter_inner_content())
    assert "Table Paragraph Table" in kinds
    assert "Table Table" not in kinds


def test_a_saved_page_is_a_whole_document(figures, tmp_path):
    page = ElementTree.fromstring(saved(figures, tmp_path, ".HTML").read_bytes())
    assert page.find("head/meta").get("charset") == "utf-8"
    assert page.find("head/title").text == "S"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_empty_tables_are_written(suffix, tmp_path):
    frames = [pd.DataFrame(columns=["nothing"]), pd.DataFrame(index=["nobody"])]
    text = text_in(saved(Summary("S", [Table("", frame) for frame in frames]), tmp_path, suffix))
    assert "nothing" in text
    assert "nobody" in text


@pytest.mark.parametrize("name", ["report.pdf", "report"])
def test_an_unknown_suffix_is_refused(figures, name, tmp_path):
    with pytest.raises(DiscriminantError, match=r"\.txt, .*\.xlsx"):
        figures.save(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("module", "name"), [("docx", "a.docx"), ("openpyxl", "a.xlsx")])
def test_a_missing_extra_leaves_the_old_file(figures, module, name, tmp_path, monkeypatch):
    (tmp_path / name).write_text("old")
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=re.escape('pip install "dfdiscrim[office]"')):
        figures.save(tmp_path / name)
    assert (tmp_path / name).read_text() == "old"


def test_a_page_fits_on_paper(normal_frame, tmp_path):
    summary = discriminant("g ~ .", normal_frame([30, 30], 25)).summary()
    summary.save(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    headings = [re.findall(r">(x\d+)</th>", head) for head in re.findall("<thead>.*</thead>", page)]
    assert max(map(len, headings)) <= 13
    assert [name for panel in headings for name in panel] == [f"x{j}" for j in range(25)]
    equation = re.search("<pre.*?>(.*?)</pre>", page, re.DOTALL)[1].splitlines()[:-1]
    assert max(map(len, equation)) <= 80
    assert all(re.match(r"    [-+] \d", line) for line in equation[1:])


SAVE_WITHOUT_ROOM = """
import resource, sys, zipfile
from dfdiscrim import datasets, discriminant

summary = discriminant("species ~ .", datasets.load_iris()).summary(full=True)
summary.save(sys.argv[1])
sheet = zipfile.ZipFile(sys.argv[1]).getinfo("xl/worksheets/sheet1.xml")
room = sheet.file_size - int(sys.argv[2])
resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
try:
    summary.save(sys.argv[1])
except OSError:
    print("OSError")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("bytes_lacking", [10, 10_000])
def test_a_full_disk_is_an_os_error_for_excel(bytes_lacking, tmp_path):
    path = tmp_path / "report.xlsx"
    command = [sys.executable, "-B", "-c", SAVE_WITHOUT_ROOM, path, str(bytes_lacking)]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.stdout.strip() == "OSError", run.stderr
    assert excel_cells(path)  # the earlier file is whole


def test_a_csv_file_has_a_byte_order_mark(tmp_path):
    summary = labelled(["Adélie", "Gentoo"])
    assert saved(summary, tmp_path, ".csv").read_bytes() == summary.as_csv().encode("utf-8-sig")
    assert summary.as_csv().startswith("S\n")


def test_csv_quotes_a_label_that_a_spreadsheet_could_split():
    labels = ["a;=1+1", 'b, "c"']
    text = labelled(labels).as_csv()
    assert text.count("a;=1+1") == text.count('"a;=1+1"')
    assert ["", *labels] in csv.reader(io.StringIO(text))


def test_a_word_file_is_dated_when_it_is_saved(figures, tmp_path):
    before = datetime.now(UTC).replace(microsecond=0)
    properties = docx.Document(saved(figures, tmp_path, ".docx")).core_properties
    assert before <= properties.created == properties.modified <= datetime.now(UTC)
