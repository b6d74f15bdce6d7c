"""The text of a formula: its tokens, its column names and R's precedence of operators.

Between terms, `tokenize` finds the operators and leaves each factor's text whole. Inside a factor,
`as_python` adds the brackets that make Python read it as R does.
"""

import keyword
import re
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from dfdiscrim.errors import DiscriminantError
from dfdiscrim.formula.expressions import check_depth

STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
QUOTED = rf"{STRING}|`[^`]*`"

# The two sides, and their terms

OPERATORS = {"~", "+", "-", "*", "/", ":", "^", "**", "%in%"}

# Before a list of constants, %in% tests membership. Between terms, it nests them.
_MEMBERSHIP = r"""%in%\s*(?=c\(|[\["'])"""
_RANGE_MEMBERSHIP = r"%in%\s*-?\d"
_LEXEME = re.compile(
    rf"[\w.\s]+|{QUOTED}|{_MEMBERSHIP}\s*(?:c|{STRING})?|{_RANGE_MEMBERSHIP}|%in%|%/%"
    r"|\*\*|::|[<>=!]=|.",
    re.DOTALL,
)
_CONDITION = re.compile(rf"[<>&|]|[<>=!]=|{_RANGE_MEMBERSHIP}")
_SYMBOLS = "~+-*/:^%()[]{}<>=!&|"
_OPENING = {"(", "[", "{"}
_CLOSING = {")", "]", "}"}


def without_comments(text: str) -> str:
    """Remove everything from each # to the end of its line."""
    return re.sub(rf"({QUOTED})|#[^\n\r]*", lambda match: match[1] or "", text)


def sides(text: str) -> tuple[str, str]:
    """The text before and after the ~. The first is empty if there is none."""
    depth = 0
    tilde = None
    for match in re.finditer(rf"{QUOTED}|[~()\[\]{{}}]", text):
        if match[0] in _OPENING:
            depth += 1
            check_depth(depth)
        elif match[0] in _CLOSING:
            depth -= 1
        elif match[0] == "~" and depth == 0 and tilde is None:
            tilde = match.start()
        if depth < 0:
            break
    if depth:
        raise DiscriminantError(
            f"The brackets in the formula {text[:80]!r} do not match. Close each one."
        )
    return ("", text) if tilde is None else (text[:tilde], text[tilde + 1 :])


def tokenize(side: str, *, may_be_condition: bool = False) -> list[str]:
    """Operators, grouping brackets, and the whole text of each factor between them."""
    levels = [_Level(0)]
    depth_in_factor = 0
    for match in _LEXEME.finditer(side):
        lexeme = match[0]
        level = levels[-1]
        if lexeme[0] not in _SYMBOLS:
            level.factor += lexeme
        elif depth_in_factor == 0 and lexeme == "(" and not level.factor.strip():
            levels.append(_Level(match.end()))
        elif depth_in_factor == 0 and lexeme in _CLOSING:
            levels.pop()
            levels[-1].tokens += ["(", *level.finish(side, match.start()), lexeme]
        elif depth_in_factor == 0 and lexeme in OPERATORS:
            level.add_operator(lexeme)
        else:
            level.factor += lexeme
            if lexeme in _OPENING:
                depth_in_factor += 1
            elif lexeme in _CLOSING:
                depth_in_factor -= 1
            elif depth_in_factor == 0 and _CONDITION.fullmatch(lexeme):
                level.is_condition = True

    (whole,) = levels
    if whole.is_condition and whole.has_operator and not may_be_condition:
        raise DiscriminantError(
            f"It is not clear how far the condition in {side.strip()[:80]!r} reaches: R would "
            "read all of it as one term. Wrap the condition in I(), as in x + I(y > 3)."
        )
    return whole.finish(side, len(side))


@dataclass
class _Level:
    """One side of the formula, or the inside of a pair of brackets that group terms."""

    start: int
    tokens: list[str] = field(default_factory=list)
    factor: str = ""
    has_operator: bool = False
    is_condition: bool = False

    def end_factor(self) -> None:
        if self.factor.strip():
            self.tokens.append(self.factor.strip())
        self.factor = ""

    def add_operator(self, operator: str) -> None:
        if self.factor.lstrip().startswith("!"):
            self.is_condition = True  # R negates all that follows: !t + x is !(t + x)
        self.end_factor()
        self.tokens.append(operator)
        self.has_operator = True

    def finish(self, text: str, stop: int) -> list[str]:
        """Comparisons, & and | bind more loosely than +, so they make the level one factor."""
        self.end_factor()
        return [text[self.start : stop].strip()] if self.is_condition else self.tokens


# Column names

_CALL_ARGUMENTS = re.compile(r"(?<=\w)\([^()]*\)")


def typed_names(labels: list[Hashable]) -> dict[str, Hashable]:
    """Map each way to type a column's name to the label by which the model knows it.

    A name loses its outer spaces, unless another column would then have the same name.
    """
    names = {str(label): label for label in labels}
    padded = [name for name in names if name != name.strip()]
    claims = Counter(name.strip() for name in padded)
    for name in padded:
        bare = name.strip()
        if bare and claims[bare] == 1 and bare not in names:
            names[name] = names[bare] = bare
    return names


def names_with_operators(names: Iterable[str]) -> list[str]:
    """The names that would be read as algebra or cut short by a comment, were they typed bare."""
    odd = (name for name in names if not name.isidentifier())
    return [name for name in odd if re.search(r"[-+*/:^#<>=&|]", name)]


def check_quoted(formula: str, names: Iterable[str], *, in_calls: bool) -> None:
    """Refuse a formula that spells one of these names without the backticks that it needs.

    Between a function's brackets, x/y is arithmetic even if a column has that name. So those are
    searched only if `in_calls`, once the formula has proved unreadable.
    """
    odd = [name for name in names if not name.strip().replace(".", "_").isidentifier()]
    odd = [name for name in odd if re.search(r"[^\W\d]", name)]
    if not odd:
        return
    with_comments = _searched(formula, in_calls)
    code = _searched(without_comments(formula), in_calls)
    for name in sorted(odd, key=len, reverse=True):
        text = with_comments if "#" in name else code
        spelt = _searched(name, in_calls)
        if spelt not in text or name not in formula:
            continue
        if re.search(rf"(?<![\w.]){re.escape(spelt)}(?![\w.])", text):
            raise DiscriminantError(
                f"The data have a column {name!r}, and a formula can name it only in backticks: "
                f"`{name}`. If you do not mean that column, space the formula differently."
            )


def _searched(text: str, in_calls: bool) -> str:
    """The text with a stand-in for each part in which names are not looked for."""
    text = re.sub(QUOTED, "\0", text)
    found = 0 if in_calls else 1
    while found:
        text, found = _CALL_ARGUMENTS.subn("\0", text)
    return text


# R's precedence inside a factor. Python binds & and | before comparisons, and has no !, %in% or
# ranges. The order here is that of R's help page ?Syntax, from the loosest to the tightest.

_OR, _AND, _NOT, _COMPARISON, _SHIFT, _SUM, _PRODUCT, _SPECIAL, _RANGE, _SIGN, _POWER = range(11)
_BINARY = {
    **dict.fromkeys(["|", "||"], _OR),
    **dict.fromkeys(["&", "&&"], _AND),
    **dict.fromkeys(["<", "<=", ">", ">=", "==", "!="], _COMPARISON),
    **dict.fromkeys(["<<", ">>"], _SHIFT),
    **dict.fromkeys(["+", "-"], _SUM),
    **dict.fromkeys(["*", "/", "//", "%", "@"], _PRODUCT),
    **dict.fromkeys(["%%", "%/%", "%in%"], _SPECIAL),
    ":": _RANGE,
    **dict.fromkeys(["^", "**"], _POWER),
}
_PREFIX = {"!": _NOT, "-": _SIGN, "+": _SIGN, "~": _SIGN}
_IN_PYTHON = {"||": "|", "&&": "&", "%%": "%", "%/%": "//", "^": "**", "!": "not"}

# The functions that stand for %in% and a:b in the Python text
MEMBERSHIP = "_is_in"
RANGE = "_sequence"
_AS_CALL = {"%in%": MEMBERSHIP, ":": RANGE}

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_SEPARATORS = {",", "=", *keyword.kwlist} - {"True", "False", "None"}
_ENDS_OPERAND = {*_BINARY, *_PREFIX, *_SEPARATORS, *_CLOSERS.values()}
_TOKEN = re.compile(
    rf"\w*(?:{STRING})|(?:\d+\.?\d*|\.\d+)[eE][-+]?\d+|[\w.]+"
    r"|%in%|%/%|%%|\*\*|//|&&|\|\||<<|>>|[<>=!]=|\S"
)


def as_python(text: str) -> str:
    """`x > 1 & !t` becomes `((x > 1) & (not t))`. Python's own constructs pass through."""
    return _Rewriter(_TOKEN.findall(text)).items(None)


class _Rewriter:
    """Precedence climbing over the stretches between Python's commas and keywords."""

    def __init__(self, tokens: list[str]) -> None:
        self.unread = tokens[::-1]

    def items(self, closer: str | None) -> str:
        """Everything up to the closing bracket, which is left unread."""
        parts = []
        in_lambda_head = False
        while self.unread and self.unread[-1] != closer:
            token = self.unread[-1]
            if token in _ENDS_OPERAND and token not in _PREFIX:
                parts.append(self.unread.pop())
                in_lambda_head = token == "lambda" or (in_lambda_head and token != ":")
            else:
                # In a slice, a dict or a lambda, the colon is Python's.
                ranges = not (in_lambda_head or closer in ("]", "}"))
                parts.append(self._expression(_OR, ranges))
        return " ".join(parts)

    def _expression(self, loosest: int, ranges: bool) -> str:
        left = self._operand(ranges)
        previous = None
        length = 0
        while self.unread and _BINARY.get(self.unread[-1], -1) >= loosest:
            if self.unread[-1] == ":" and not ranges:
                break
            length += 1
            check_depth(length)
            operator = self.unread.pop()
            level = _BINARY[operator]
            right = self._expression(level if level == _POWER else level + 1, ranges)
            if operator in _AS_CALL:
                left = f"{_AS_CALL[operator]}({left}, {right})"
            elif level == previous == _COMPARISON:
                left = f"{left[:-1]} {operator} {right})"  # 1 < x < 3 stays a chain
            else:
                left = f"({left} {_IN_PYTHON.get(operator, operator)} {right})"
            previous = level
        return left

    def _operand(self, ranges: bool) -> str:
        if self.unread and self.unread[-1] in _PREFIX:
            operator = self.unread.pop()
            operand = self._expression(_PREFIX[operator], ranges)
            return f"({_IN_PYTHON.get(operator, operator)} {operand})"
        parts = []
        while self.unread and self.unread[-1] not in _ENDS_OPERAND:
            token = self.unread.pop()
            if token in _CLOSERS:
                token += self.items(_CLOSERS[token])
                token += self.unread.pop() if self.unread else ""
            elif re.fullmatch(r"\d+L", token):
                token = token[:-1]  # R's way to write an integer
            parts.append(token)
        if not parts:
            raise SyntaxError("an operator lacks its operand")
        return " ".join(parts)
