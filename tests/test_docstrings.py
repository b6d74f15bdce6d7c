"""Every public name has a reference page, and a docstring that numpydoc accepts."""

import functools
import inspect
import subprocess
import sys
from pathlib import Path

import pytest
from numpydoc.validate import validate

import dfdiscrim
import dfdiscrim.sklearn
from dfdiscrim import datasets, distributions, families

# No extended summary or See Also is demanded, and text starts on the line of the opening quotes.
WAIVED = {"ES01", "SA01", "GL01"}
PROPERTIES = (property, functools.cached_property)
PRIVATE_PARAMETER = "Parameters {'_fit'} not documented"
MODULES = {
    dfdiscrim: dfdiscrim.__all__,
    datasets: datasets.__all__,
    distributions: distributions.__all__,
    families: [name for name, value in vars(families).items() if inspect.isclass(value)],
    dfdiscrim.sklearn: ["DiscriminantClassifier"],
}
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module, names in MODULES.items()
    for name in names
    if not inspect.ismodule(getattr(module, name))
}


def members(name, public):
    """A family's methods are for the package to call, and not for users."""
    if not inspect.isclass(public) or issubclass(public, families.Family):
        return []
    return [
        f"{name}.{member}"
        for member, value in vars(public).items()
        if not member.startswith("_")
        and (inspect.isfunction(value) or isinstance(value, PROPERTIES))
    ]


def is_made_by_the_package(public):
    """Such a record lists its attributes, and not the parameters of its constructor."""
    return inspect.isclass(public) and "Parameters\n" not in inspect.getdoc(public)


@pytest.mark.parametrize("name", [*PUBLIC, *(m for item in PUBLIC.items() for m in members(*item))])
def test_the_docstring_is_complete(name):
    waived = WAIVED | {"PR01"} if is_made_by_the_package(PUBLIC.get(name)) else WAIVED
    owner, _, member = name.rpartition(".")
    if isinstance(inspect.getattr_static(PUBLIC.get(owner), member, None), PROPERTIES):
        waived = waived | {"EX01"}  # a property needs no example
    errors = [text for code, text in validate(name)["errors"] if code not in waived]
    assert errors in ([], [PRIVATE_PARAMETER])


@pytest.mark.parametrize("name", PUBLIC)
def test_the_reference_lists_it(name):
    reference = (Path(__file__).parent.parent / "docs" / "reference.md").read_text(encoding="utf-8")
    assert f"   {name.removeprefix('dfdiscrim.')}\n" in reference


def test_importing_the_package_gives_every_name_that_it_lists():
    script = "import dfdiscrim; [getattr(dfdiscrim, name) for name in dfdiscrim.__all__]"
    subprocess.run([sys.executable, "-c", script], check=True)
