"""A progress bar for long runs."""

import sys
from collections.abc import Iterable

lazy from tqdm import tqdm


def progress[Task](items: Iterable[Task], total: int, label: str) -> Iterable[Task]:
    """Appears after two seconds in a terminal or notebook, and never in a pipe."""
    in_notebook = "ipykernel" in sys.modules
    in_terminal = sys.stderr is not None and sys.stderr.isatty()
    if not (in_notebook or in_terminal):
        return items
    return tqdm(items, desc=label, total=total, delay=2, leave=False)
