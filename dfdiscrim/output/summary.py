"""`Summary`, which prints and exports a list of sections, and `Record`, which prints as one.

The writers load on first use, so that importing the package is quick.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dfdiscrim.arguments import whole
from dfdiscrim.atomic import as_path, write_atomically
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.output.document import DECIMALS, Limit, Section, Table, for_export, for_screen
from dfdiscrim.output.layout import Block, lay_out
lazy from dfdiscrim.output import html, latex, markdown, spreadsheets, text, word


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """A report that prints as text, shows as HTML in a notebook, and exports to other formats.

    The `summary` method of a fit or a record returns one. The terminal and the notebook shorten
    long tables and name the call that gives the rest. Exports and saved files are always whole.

    Attributes
    ----------
    title : str
        The heading of the report.
    digits : int
        The decimals shown, from 1 to 15. Equations keep the digits that their decisions need, and
        CSV, Excel and `tables` hold every digit.
    tables : list of DataFrame
        Copies of the whole tables in the order shown, with unrounded values and our own column
        names. Each has its heading in ``attrs["title"]``.

    Examples
    --------
    >>> from dfdiscrim import datasets, discriminant
    >>> summary = discriminant("race ~ trait1 + trait2", datasets.load_flies()).summary()
    >>> summary.title
    'Linear Discriminant Analysis'
    """

    title: str
    _sections: Sequence[Section]
    digits: int = DECIMALS

    def __post_init__(self) -> None:
        object.__setattr__(self, "digits", checked_digits(self.digits))

    @property
    def tables(self) -> list[pd.DataFrame]:
        """The whole tables, unrounded, each with its heading in ``attrs["title"]``."""
        frames = []
        for part in for_export(self._sections):
            if isinstance(part, Table):
                frame = part.frame.copy()
                frame.attrs["title"] = part.title
                frames.append(frame)
        return frames

    def as_text(self) -> str:
        """Write the report as `print` shows it.

        Returns
        -------
        str
            Lines of at most 80 columns. Long tables are shortened, and columns have the names that
            you would type, such as ``ci_low``.

        See Also
        --------
        save : With the suffix ``.txt``, writes the same text with nothing left out.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ trait1 + trait2", datasets.load_flies())
        >>> "5.82326*trait1 + 2.65015*trait2" in fit.summary().as_text()
        True
        """
        blocks = lay_out(self.title, for_screen(self._sections), self.digits, for_readers=False)
        return text.write(blocks, clip=True)

    def as_html(self) -> str:
        """Write the whole report as HTML.

        Returns
        -------
        str
            A fragment that takes its colours from the page.

        See Also
        --------
        save : With the suffix ``.html``, writes a whole page.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ trait1 + trait2", datasets.load_flies())
        >>> "<h3>Linear Discriminant Analysis</h3>" in fit.summary().as_html()
        True
        """
        return html.write(self._whole())

    def as_latex(self) -> str:
        r"""Write the whole report as LaTeX.

        Wide tables continue in panels, long ones across pages, and equations are mathematics.

        Returns
        -------
        str
            A fragment that needs ``\usepackage{booktabs}``. Labels in scripts other than Latin
            need XeLaTeX or LuaLaTeX, and a font that has their letters.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ trait1 + trait2", datasets.load_flies())
        >>> r"Lower 95\%" in fit.summary().as_latex()
        True
        """
        return latex.write(self._whole())

    def as_markdown(self) -> str:
        """Write the whole report as Markdown.

        Returns
        -------
        str
            Headings and pipe tables, as GitHub and pandoc read them.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ trait1 + trait2", datasets.load_flies())
        >>> fit.summary().as_markdown().splitlines()[0]
        '## Linear Discriminant Analysis'
        """
        return markdown.write(self._whole())

    def as_csv(self) -> str:
        """Write the whole report as comma-separated values.

        Returns
        -------
        str
            The sections one below another, with numbers at full precision. Text that a spreadsheet
            would run as a formula gets a leading apostrophe.

        See Also
        --------
        tables : One frame for each table, for a program to read.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ trait1 + trait2", datasets.load_flies())
        >>> "one,11,0.5,6.46545454545" in fit.summary().as_csv()
        True
        """
        return spreadsheets.write_csv(self._whole())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole report to a file, in the format that its suffix names.

        Parameters
        ----------
        path : str or path-like
            A name that ends in ``.txt``, ``.html`` (a whole page), ``.tex`` (a fragment), ``.md``,
            ``.csv``, ``.docx`` (Word) or ``.xlsx`` (Excel). The last two need the ``office`` extra.
            Text is written as UTF-8, and CSV with a byte order mark. A file of that name is
            replaced, unless the save fails.

        Raises
        ------
        DiscriminantError
            If the suffix is none of these, or the extra is not installed.
        OSError
            If the file is write-protected or cannot be written.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ trait1 + trait2", datasets.load_flies())
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fit.summary().save(pathlib.Path(folder, "flies.html"))
        """
        target = as_path(path)
        writers: dict[str, Callable[[], str | bytes]] = {
            ".txt": lambda: text.write(self._whole(for_readers=False), clip=False) + "\n",
            ".html": lambda: html.write_page(self._whole()),
            ".tex": self.as_latex,
            ".md": self.as_markdown,
            # Without a byte order mark, Excel reads a CSV file in the system's own code page.
            ".csv": lambda: self.as_csv().encode("utf-8-sig"),
            ".docx": lambda: word.write(self._whole()),
            ".xlsx": lambda: spreadsheets.write_excel(self._whole()),
        }
        write = writers.get(target.suffix.lower())
        if write is None:
            raise DiscriminantError(
                f"The suffix of {target.name!r} names no format for a summary. "
                f"End the name with one of {', '.join(writers)}."
            )
        content = write()
        write_atomically(path, content.encode() if isinstance(content, str) else content)

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        parts = for_screen(self._sections)
        return html.write(lay_out(self.title, parts, self.digits, for_readers=True))

    def _whole(self, for_readers: bool = True) -> list[Block]:
        return lay_out(self.title, for_export(self._sections), self.digits, for_readers)


class Record:
    """A result that prints as its summary."""

    def summary(self) -> Summary:
        """Report this result.

        Returns
        -------
        Summary
            The printed form, which can be exported and saved.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ trait1 + trait2", datasets.load_flies())
        >>> fit.error_rates().summary().title
        'Error Rates'
        """
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


# A float holds no more decimals than this.
_MOST_DECIMALS = 15


def checked_digits(digits: int) -> int:
    """A caller's `digits` argument, checked."""
    return whole("digits", digits, 1, _MOST_DECIMALS)


def shortened(
    title: str,
    frame: pd.DataFrame,
    call: str,
    rows: int = 12,
    columns: int = 12,
    **style: Any,
) -> Table:
    """A whole table that the screen cuts down to size, naming the call that gives the rest.

    The default size leaves room on a screen for the summary's other sections.
    """
    return Table(title, frame, limit=Limit(call, rows, columns), **style)
