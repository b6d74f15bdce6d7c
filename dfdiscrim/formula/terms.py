"""From a formula's text to its response, factors and terms, by R's algebra of terms."""

import bisect
import itertools
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dfdiscrim.errors import DiscriminantError, listing, warn
from dfdiscrim.formula.expressions import (
    Column,
    ColumnRun,
    Node,
    check_width,
    columns_of,
    term_name,
)
from dfdiscrim.formula.reading import FactorReader
from dfdiscrim.formula.tokens import (
    OPERATORS,
    check_quoted,
    names_with_operators,
    sides,
    tokenize,
    typed_names,
    without_comments,
)
from dfdiscrim.frames.tables import check_unicode, in_formula

_UNNAMED = re.compile(r"Unnamed: \d+")  # what pd.read_csv calls a column without a heading


@dataclass(frozen=True)
class Formula:
    """`factors` pairs each name with its expression, and a term lists positions in `factors`.

    A run of columns has one entry in each.
    """

    text: str
    response: tuple[Hashable, Node] | None
    factors: tuple[tuple[Hashable, Node], ...]
    terms: tuple[tuple[int, ...], ...]

    @property
    def size(self) -> int:
        """The number of terms, with every column of a run counted."""
        runs = [tree for _, tree in self.factors if isinstance(tree, ColumnRun)]
        return len(self.terms) + sum(len(run.labels) - 1 for run in runs)

    @property
    def in_runs(self) -> list[Hashable]:
        """The labels of the columns that the runs hold."""
        runs = (tree.labels for _, tree in self.factors if isinstance(tree, ColumnRun))
        return list(itertools.chain.from_iterable(runs))


def parse(
    text: str,
    labels: list[Hashable],
    reserved: list[Hashable],
    scope: Mapping[str, Any],
    is_empty: Callable[[Hashable], bool] = lambda label: False,
    is_number: Sequence[bool] = (),
) -> Formula:
    """Read a formula against a frame's column `labels` and the caller's `scope`.

    The dot stands for every column but the `reserved` ones, those of the response, and those that
    have no heading and for which `is_empty` holds. The columns that `is_number` marks may be put
    into runs.
    """
    __tracebackhide__ = True
    names = typed_names(labels)
    check_quoted(text, names_with_operators(names), in_calls=False)
    try:
        return _parse(text, labels, FactorReader(names, scope), reserved, is_empty, is_number)
    except DiscriminantError as error:
        message = str(error)
    # Raised out here, a typo comes without the parser's frames and without a chain of causes.
    check_quoted(text, names, in_calls=True)
    raise DiscriminantError(message)


def _parse(
    text: str,
    labels: list[Hashable],
    reader: FactorReader,
    reserved: list[Hashable],
    is_empty: Callable[[Hashable], bool],
    is_number: Sequence[bool],
) -> Formula:
    left, right = sides(without_comments(text))
    response = _response(left, reader)

    # What the dot stands for
    outside_dot = {reader.labels.get(str(label)) for label in reserved}
    if response:
        outside_dot.update(columns_of(response[1]))
    # The test of the first letter spares a wide frame most of the matching.
    unnamed = {name for name in reader.labels if name[:1] == "U" and _UNNAMED.fullmatch(name)}
    outside_dot.update(label for label in unnamed.intersection(labels) if is_empty(label))
    known_as = _as_known(labels, reader)
    dot = [label for label in known_as if label not in outside_dot]

    # The terms, by degree and then as written
    parser = _TermParser(tokenize(right), reader, dot, outside_dot)
    terms = sorted(parser.parse().values(), key=len)
    if not terms:
        raise DiscriminantError(
            f"The formula {text!r} leaves no predictors. Name at least one column."
        )
    if unnamed:
        used = set(itertools.chain.from_iterable(terms))
        _check_headings([parser.names[f] for f in parser.from_dot if f in used], unnamed)
    for sentence in dict.fromkeys(parser.idle):
        warn(sentence)

    numbers = set(itertools.compress(known_as, is_number))
    return Formula(text, response, *_factors_and_terms(parser, terms, numbers))


def _response(left: str, reader: FactorReader) -> tuple[Hashable, Node] | None:
    tokens = tokenize(left, may_be_condition=True)
    while tokens[:1] == ["("] and tokens[-1] == ")":
        tokens = tokens[1:-1]
    if not tokens:
        return None
    if len(tokens) > 1:
        raise DiscriminantError(
            f"The left of ~ must be one column of groups, not {left.strip()!r}."
        )
    _, name, tree = reader.read(tokens[0])
    return name, tree


def _as_known(labels: list[Hashable], reader: FactorReader) -> list[Hashable]:
    """The labels without the outer spaces that the formula drops."""
    if len(reader.labels) == len(labels) and list(reader.labels.values()) == labels:
        return labels
    # Of the columns 0 and "0" only one can be typed, but the dot takes both.
    return [reader.labels[str(label)] if _is_padded(label) else label for label in labels]


def _is_padded(label: Hashable) -> bool:
    return isinstance(label, str) and label != label.strip()


def _check_headings(from_dot: list[Hashable], unnamed: set[str]) -> None:
    for name in from_dot:
        if name in unnamed:
            raise DiscriminantError(
                f"The dot takes in {name!r}, which has no heading and may be a saved row index. "
                f"Read the file with index_col=0, or write - {in_formula(name)}"
            )


def _factors_and_terms(
    parser: _TermParser, terms: list[tuple[int, ...]], numbers: set[Hashable]
) -> tuple[tuple[tuple[Hashable, Node], ...], tuple[tuple[int, ...], ...]]:
    """The factors in use, and the `terms`, which are sorted by order, in their new positions.

    Neighbouring terms become a run where each is one of the `numbers` and is in no interaction.
    """
    # Which factors can join a run. The sets and maps avoid a Python loop over a wide frame.
    main_effects = bisect.bisect_right(terms, 1, key=len)
    alone = list(itertools.chain.from_iterable(terms[:main_effects]))
    crossed = list(itertools.chain.from_iterable(terms[main_effects:]))
    is_number = map(numbers.__contains__, parser.names)
    joinable = set(itertools.compress(itertools.count(), is_number))
    joinable.difference_update(crossed, parser.expressions)

    factors: list[tuple[Hashable, Node]] = []
    places: dict[int, int] = {}

    def add(position: int) -> None:
        name = parser.names[position]
        places[position] = len(factors)
        factors.append((name, parser.expressions.get(position) or Column(name)))

    # Each main effect or run is one factor and one term.
    for is_run, positions in itertools.groupby(alone, joinable.__contains__):
        if is_run:
            labels = tuple(map(parser.names.__getitem__, positions))
            check_unicode("The header", map(str, labels))
            factors.append((labels[0], ColumnRun(labels)))
        else:
            for position in positions:
                add(position)
    new_terms: list[tuple[int, ...]] = list(zip(range(len(factors))))

    # The interactions follow, with the factors that only they use.
    for position in crossed:
        if position not in places:
            add(position)
    new_terms += [tuple(places[position] for position in term) for term in terms[main_effects:]]
    return tuple(factors), tuple(new_terms)


# The algebra of terms

Terms = dict[tuple[int, ...], tuple[int, ...]]
"""Each term's factors as written, keyed in sorted order so that a:b and b:a are one term."""

_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE]\d+)?")
# Products that only repeat earlier ones add no column, so their number needs a limit of its own:
# this many for each column that is allowed.
_PRODUCTS_PER_COLUMN = 2


class _TermParser:
    """Recursive descent in R's order: ^, a sign, :, %in%, * and /, + and -.

    Chains are loops, so thousands of terms need no stack. After `parse`, `names` holds the name
    of each factor, and `expressions` by position the tree of each that is not a bare column.
    `from_dot` has the positions that a dot brought in, and `idle` a sentence on each part of the
    formula that does nothing.
    """

    def __init__(
        self,
        tokens: list[str],
        reader: FactorReader,
        dot: list[Hashable],
        outside_dot: set[Hashable],
    ) -> None:
        self.names: list[Hashable] = []
        self.expressions: dict[int, Node] = {}
        self.from_dot: list[int] = []
        self.idle: list[str] = []
        self._tokens = tokens
        self._unread = tokens[::-1]
        self._reader = reader
        self._dot = dot
        self._outside_dot = outside_dot
        self._column_positions: dict[Hashable, int] = {}
        self._expression_positions: dict[Hashable, int] = {}

    def parse(self) -> Terms:
        terms = self._sum() if self._unread else {}
        if self._unread:
            raise self._unexpected()
        return terms

    def _take(self, *wanted: str) -> str | None:
        return self._unread.pop() if self._unread and self._unread[-1] in wanted else None

    def _unexpected(self) -> DiscriminantError:
        where = f"has an unexpected {self._unread[-1]!r}" if self._unread else "ends too early"
        return DiscriminantError(f'The formula {where}. Write it like "group ~ x + log(y) + x:z".')

    def _sum(self) -> Terms:
        terms = self._product()
        while True:
            sign = self._take("+", "-")
            if sign != "-":  # a dot may pass the limit if terms are then taken away
                check_width(len(terms))
            if sign is None:
                return terms
            right = self._product()
            if sign == "+":
                for key, term in right.items():
                    terms.setdefault(key, term)
            else:
                self._remove_from(terms, right)

    def _remove_from(self, terms: Terms, unwanted: Terms) -> None:
        removed = [key for key in unwanted if terms.pop(key, None)]
        if removed:
            return
        names = [self._name(term) for term in unwanted.values()]
        # To take the groups or the weights from a dot is needless, but means what it says.
        if self.from_dot:
            names = [name for name in names if name not in self._outside_dot]
        if names:
            self.idle.append(
                f"Removing {listing(names)} does nothing, since it is not among the terms before "
                "the minus sign. For a difference, write I(a - b)."
            )

    def _product(self) -> Terms:
        terms = self._nesting()
        while operator := self._take("*", "/"):
            right = self._nesting()
            self._check_operands(operator, terms, right)
            if operator == "*":
                terms = terms | right | _cross(terms.values(), right)
            else:
                terms = terms | _cross([_all_factors(terms)], right)
        return terms

    def _nesting(self) -> Terms:
        terms = self._interaction()
        while self._take("%in%"):
            right = self._interaction()
            self._check_operands("%in%", terms, right)
            outer = _all_factors(right)
            terms = _cross(terms.values(), {tuple(sorted(outer)): outer})
        return terms

    def _interaction(self) -> Terms:
        terms = self._signed()
        while self._take(":"):
            right = self._signed()
            self._check_operands(":", terms, right)
            terms = _cross(terms.values(), right)
        return terms

    def _check_operands(self, operator: str, left: Terms, right: Terms) -> None:
        if not (left and right):
            raise DiscriminantError(
                f"Both sides of {operator} in the formula must be columns or terms, not 0, 1 or a "
                "removed term. For arithmetic, wrap the term in I(), as in I(1/x)."
            )
        if len(left) == 1 and left.keys() == right.keys():
            self._note_self_crossing(left, operator)

    def _note_self_crossing(self, single: Terms, operator: str) -> None:
        (term,) = single.values()
        self.idle.append(
            f"{operator} does nothing to {self._name(term)!r}, since a term crossed with itself is "
            "that term. For arithmetic, wrap it in I(), as in I(x^2)."
        )

    def _signed(self) -> Terms:
        """As in R, a minus sign with nothing on its left removes terms from nothing."""
        signs = set()
        while sign := self._take("+", "-"):
            signs.add(sign)
        terms = self._power()
        if "-" not in signs:
            return terms
        self._remove_from({}, terms)
        return {}

    def _power(self) -> Terms:
        terms = self._atom()
        while operator := self._take("^", "**"):
            order = self._unread.pop() if self._unread else ""
            if not re.fullmatch(r"[1-9][0-9]{0,8}", order):
                raise DiscriminantError(
                    f"^ in a formula crosses terms and takes a whole number, not {order!r}. "
                    "For arithmetic, wrap the term in I(), as in I(x^0.5)."
                )
            if len(terms) == 1:
                self._note_self_crossing(terms, operator + order)
            terms = _up_to_order(terms, int(order))
        return terms

    def _atom(self) -> Terms:
        if self._take("("):
            terms = self._sum()
            if not self._take(")"):
                raise self._unexpected()
            return terms
        if not self._unread or self._unread[-1] in OPERATORS or self._unread[-1] == ")":
            raise self._unexpected()
        text = self._unread.pop()
        if text in ("0", "1"):
            return {}  # every group has its own mean, with or without an intercept
        if text == ".":
            return self._dot_terms()
        if text[0].isdigit() and text in self._reader.labels:
            raise DiscriminantError(
                f"The column {text!r} starts with a digit. Put it in backticks: `{text}`."
            )
        if _NUMBER.fullmatch(text):
            raise self._stray_number(text)
        factor = self._position(*self._reader.read(text))
        return {(factor,): (factor,)}

    def _stray_number(self, number: str) -> DiscriminantError:
        """For the number just read, with the product that it stands in if that is a simple one."""
        place = len(self._tokens) - len(self._unread) - 1
        arithmetic = f"x + {number}"
        for start in (place - 2, place):
            match self._tokens[max(start, 0) : start + 3]:
                case [left, "*" | "/" as operator, right] if left != ")" and right != "(":
                    arithmetic = left + operator + right
        return DiscriminantError(
            f"The number {number} cannot be a term, and the data have no column {number!r}. "
            f"For arithmetic, wrap the term in I(), as in I({arithmetic})."
        )

    def _dot_terms(self) -> Terms:
        positions = self._column_positions
        new = [label for label in self._dot if label not in positions]
        positions.update(zip(new, itertools.count(len(self.names))))
        self.names += new
        self.from_dot = list(map(positions.__getitem__, self._dot))
        terms = list(zip(self.from_dot))
        return dict(zip(terms, terms))

    def _position(self, key: Hashable, name: Hashable, tree: Node) -> int:
        if isinstance(tree, Column):
            position = self._column_positions.setdefault(tree.label, len(self.names))
        else:
            position = self._expression_positions.setdefault(key, len(self.names))
            self.expressions.setdefault(position, tree)
        if position == len(self.names):
            self.names.append(name)
        return position

    def _name(self, term: tuple[int, ...]) -> Hashable:
        return term_name([self.names[factor] for factor in term])


def _all_factors(terms: Terms) -> tuple[int, ...]:
    return tuple(dict.fromkeys(factor for term in terms.values() for factor in term))


def _cross(left: Iterable[tuple[int, ...]], right: Terms) -> Terms:
    terms: Terms = {}
    for done, first in enumerate(left):
        for second in right.values():
            product = tuple(dict.fromkeys(first + second))
            terms.setdefault(tuple(sorted(product)), product)
        check_width(max(len(terms), done * len(right) // _PRODUCTS_PER_COLUMN))
    return terms


def _up_to_order(base: Terms, order: int) -> Terms:
    """All products of at most `order` of the terms."""
    terms = newest = base
    for _ in range(min(order, len(base)) - 1):
        products = _cross(newest.values(), base)
        newest = {key: term for key, term in products.items() if key not in terms}
        terms = terms | newest
        check_width(len(terms))
    return terms
