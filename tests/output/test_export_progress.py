"""A long export shows a progress bar."""

import io
import itertools
import sys

import pytest

from dfdiscrim import datasets, discriminant


@pytest.mark.parametrize("suffix", ["docx", "xlsx", "html", "tex"])
@pytest.mark.parametrize(
    ("terminal", "is_slow", "shown"),
    [(True, True, True), (True, False, False), (False, True, False)],
)
def test_a_slow_export_shows_progress_in_a_terminal(
    tmp_path, monkeypatch, suffix, terminal, is_slow, shown
):
    summary = discriminant("species ~ .", datasets.load_iris()).summary()
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    clock = itertools.count(step=3 if is_slow else 0)
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr("tqdm.std.time", lambda: next(clock))
    summary.save(tmp_path / f"summary.{suffix}")
    assert ("export" in screen.getvalue()) == shown
    assert ("table rows" in screen.getvalue()) == shown
