"""Three small data sets that are free to redistribute."""

from dfdiscrim.datasets.loaders import load_flies, load_iris, load_penguins

__all__ = ["load_flies", "load_iris", "load_penguins"]
