"""Notes, which any part of a summary may leave and which are printed together at its end."""

from collections.abc import Iterable
from dataclasses import dataclass

from dfdiscrim.output.document import Section, Text


@dataclass(frozen=True)
class Note:
    text: str


Content = list[Section | Note]


def with_notes_last(content: Iterable[Section | Note]) -> list[Section]:
    """The sections in their order, and then the notes, numbered and without repeats."""
    sections: list[Section] = []
    notes: list[str] = []
    for item in content:
        if not isinstance(item, Note):
            sections.append(item)
        elif item.text not in notes:
            notes.append(item.text)
    if notes:
        numbered = [f"[{number}] {note}" for number, note in enumerate(notes, 1)]
        sections.append(Text("Notes", numbered))
    return sections
