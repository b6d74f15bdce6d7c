"""A mistake in a formula or its data gets a message in the user's own terms."""

import re

import pytest

from dfdiscrim import DiscriminantError, discriminant


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        ("log(y, na.rm=TRUE)", "no argument 'na.rm'"),
        ("pmax(y, 1, skip=1)", "no argument 'skip'"),
        ("sqrt(y, 1, 2, 3)", "sqrt"),
        ("ifelse(y > 2, 1)", "needs the argument 'no'"),
        ("ifelse(y > 2, 1, 2, 3)", "wrong number of arguments"),
        ("y.fillna(1, 2, 3)", "wrong number of arguments"),
        ("np.fmax(y)", "wrong number of arguments"),
        ("pmax(y, 2, na.rm=x > 3)", "TRUE or FALSE"),
        ("I(y, 2)", "wrong number of arguments"),
        ("log(y, 2, base=3)", "'base' twice"),
        ("poly(y, 2, simple=TRUE)", "no argument 'simple'"),
        ("scale(y, na.rm=TRUE)", "no argument 'na.rm'"),
        ("I(y + log(2, oops=1))", "no argument 'oops'"),
    ],
)
def test_wrong_arguments_show_no_inner_name(small, term, cause):
    with pytest.raises(DiscriminantError, match=cause) as caught:
        discriminant(f"g ~ x + {term}", small)
    assert not re.search(r"\b_|<lambda>|<locals>", str(caught.value))


@pytest.mark.parametrize("term", ["2*y", "y*2", "y/2.5", "0.5*log(y)", "x + 2"])
def test_a_number_among_the_terms(small, term):
    with pytest.raises(DiscriminantError, match=re.escape(f"I({term})")):
        discriminant(f"g ~ f + {term}", small)


def test_the_word_in_a_column_of_numbers_is_named_as_such(small):
    small["cylinders"] = [*"44668844668", "rotary"]
    expected = "Most values of 'cylinders' are numbers.*but 'rotary' is not a number"
    with pytest.raises(DiscriminantError, match=expected):
        discriminant("g ~ x + cylinders", small)


def test_rows_without_their_groups(small):
    fit = discriminant("g ~ x + y", small)
    for call in (fit.casewise, lambda data: fit.error_rates(data=data)):
        with pytest.raises(DiscriminantError, match=r"no column 'g'.*group=.*classify\(\)"):
            call(small[["x", "y"]])


@pytest.mark.parametrize(("term", "absent"), [("x", "x"), ("log(x)", "x"), ("f", "f")])
def test_an_absent_predictor_can_be_added_as_missing_values(small, term, absent):
    fit = discriminant(f"g ~ y + {term}", small, missing="use")
    with pytest.raises(DiscriminantError, match=f"no column '{absent}'.*add it as NaN"):
        fit.predict(small[["y"]])
    assert fit.predict(small[["y"]].assign(**{absent: float("nan")})).notna().all()
