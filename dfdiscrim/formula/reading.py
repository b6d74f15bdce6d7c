"""From the text of one factor to its expression tree, with the caller's names resolved once.

The text is respelt as Python, parsed by `ast`, and converted node by node. Any part that uses no
column is worked out at once, and becomes a constant.
"""

import ast
import builtins
import copy
import itertools
import keyword
import re
from collections import ChainMap
from collections.abc import Hashable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import patsy

from dfdiscrim.errors import DiscriminantError
from dfdiscrim.formula.expressions import Call, Column, Node, Value, check_depth
from dfdiscrim.formula.functions import FUNCTIONS, library_name
from dfdiscrim.formula.operations import combine, sequence
from dfdiscrim.formula.tokens import MEMBERSHIP, QUOTED, RANGE, STRING, as_python
from dfdiscrim.formula.user_functions import freeze
from dfdiscrim.frames.tables import nearest, no_column

# The pieces of a factor's text that `_respell` looks at. Strings match so that they are skipped.
_PIECE = re.compile(
    rf"(?P<ticked>`[^`]*`)|\bQ\(\s*(?P<quoted>{STRING}|\d+)\s*\)|{STRING}|%in%"
    r"|(?P<package>\b(?:base|splines|stats)::)"
    r"|(?<![\w.])(?P<name>[^\W\d][\w.]*)(?:(?P<called>(?=\s*\())|(?P<keyword>(?=\s*=[^=])))?"
)

_TYPED = {name for name, entry in FUNCTIONS.items() if entry.typed}
_FROM_R = {
    "TRUE": "True",
    "FALSE": "False",
    "contr.treatment": "Treatment",
    "contr.sum": "Sum",
    "contr.poly": "Poly",
    "contr.helmert": "Helmert",
    **{r_name: name for name, entry in FUNCTIONS.items() for r_name in entry.r_names},
}
_CONTRASTS = ("Treatment", "Sum", "Poly", "Helmert", "Diff", "ContrastMatrix")
# What a part that uses no column can name, as in log(2). A transform has nothing to learn there.
_CONSTANTS = {
    "np": np,
    "pd": pd,
    "pi": np.pi,
    "T": True,
    "F": False,
    "NA": np.nan,
    "NULL": None,
    "Inf": np.inf,
    "c": combine,
    RANGE: sequence,
    MEMBERSHIP: np.isin,
    **{
        name: entry.compute
        for name, entry in FUNCTIONS.items()
        if entry.typed and entry.compute and not entry.learn
    },
    **{name: getattr(patsy, name) for name in _CONTRASTS},
}
_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.BitAnd: "and",
    ast.And: "and",
    ast.BitOr: "or",
    ast.Or: "or",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}


class FactorReader:
    """Reads factors against one caller's scope. `labels` maps each typed name to its column."""

    def __init__(self, labels: dict[str, Hashable], scope: Mapping[str, Any]) -> None:
        self.labels = labels
        self._scope = scope
        self._names: Mapping[str, Any] = ChainMap(scope, _CONSTANTS, vars(builtins))  # type: ignore[arg-type]
        self._aliases: dict[Hashable, str] = {}
        self._columns: dict[str, Hashable] = {}

    def read(self, text: str) -> tuple[Hashable, Hashable, Node]:
        """A key that ignores spacing and quoting, the factor's name, and its tree."""
        if text in self.labels and text.replace(".", "_").isidentifier():
            column = Column(self.labels[text])
            return column, column.label, column
        is_only_a_name = not re.search(r"[^\w.\s]", text)
        if is_only_a_name and not self._is_attribute_of_column(text):
            raise self.no_column(text)
        _check_idioms(text)
        syntax, tree = self._syntax_and_tree(text)
        if isinstance(tree, Column):
            return tree, tree.label, tree
        if isinstance(tree, Value):
            raise DiscriminantError(
                f"The term {text!r} uses no column of the data. Add it to the frame."
            )
        if isinstance(tree, Call) and (tree.kind, tree.name) == ("known", "list"):
            raise DiscriminantError(
                f"The term {text[:80]!r} is a list of columns. Join them with +, as in x + y, or "
                "remove them as in . - (x + y)."
            )
        return ast.dump(syntax), text, tree

    def no_column(self, name: str) -> DiscriminantError:
        return no_column(name, dict.fromkeys(self.labels.values()))

    def _is_attribute_of_column(self, text: str) -> bool:
        match = re.fullmatch(r"([\w.]+)\.(dt|cat)\.\w+", text)
        return match is not None and match[1] in self.labels

    def _syntax_and_tree(self, text: str) -> tuple[ast.expr, Node]:
        try:
            syntax = ast.parse(as_python(_PIECE.sub(self._respell, text)), mode="eval").body
            return syntax, self._convert(syntax, 0)
        except DiscriminantError:
            raise
        except NameError as error:
            known = [name for name, entry in FUNCTIONS.items() if entry.typed or entry.library]
            raise DiscriminantError(
                f"The term {text[:80]!r} uses {error.name!r}, which is not defined."
                f"{nearest(error.name, known)} "
                "Define it before the call, or use one of NumPy's, as np.name."
            ) from None
        except Exception as error:
            cause = in_terms_of(text, getattr(error, "msg", error))
            raise DiscriminantError(
                f"Cannot read the term {text[:80]!r}: {cause}. "
                "Terms are expressions such as log(x) or I(x > 3), joined by +."
            ) from error

    def _respell(self, match: re.Match[str]) -> str:
        """Give each column an alias: Python cannot spell `class` or x.1, and would change µ."""
        # Quoted columns, R's packages, strings and the names of arguments
        if match["ticked"]:
            return self._alias(match["ticked"][1:-1])
        if match["quoted"]:
            return self._alias(str(ast.literal_eval(match["quoted"])))
        if match["package"]:
            return ""
        name = match["name"]
        if not name:
            return match[0]
        if match["keyword"] is not None:
            return name.replace(".", "_")  # R's Boundary.knots

        # A dotted name is one of R's functions, or else the longest column that it starts with.
        called = match["called"] is not None
        if called and name in _FROM_R:
            return _FROM_R[name]
        parts = name.split(".")
        longest = len(parts) - 1 if called else len(parts)
        for stop in range(longest, 0, -1):
            if (start := ".".join(parts[:stop])) in self.labels:
                return ".".join([self._alias(start), *parts[stop:]])

        # Any other name has to be defined, unless the term may bind it itself.
        if called and name in EQUIVALENTS and not callable(self._names.get(name)):
            raise _no_such_function(name)
        known = parts[0] in self._names or keyword.iskeyword(name) or name in _FROM_R
        binds_names = re.search(r"\b(lambda|for)\b", match.string)
        if not (known or called or binds_names):
            raise self.no_column(name)
        return _FROM_R.get(name, name)

    def _alias(self, name: str) -> str:
        if name not in self.labels:
            raise self.no_column(name)
        alias = self._aliases.setdefault(self.labels[name], f"_column_{len(self._aliases)}")
        self._columns[alias] = self.labels[name]
        return alias

    def _run(self, syntax: ast.expr) -> Any:
        """Evaluate something that uses no column. The formula is the caller's own code."""
        names = {name: self._names[name] for name in _names_in(syntax) if name in self._names}
        for part in ast.walk(syntax):
            match part:
                case ast.Call(ast.Name(name)) if name in _CONSTANTS and not callable(names[name]):
                    names[name] = _CONSTANTS[name]  # as in R, a variable c does not hide c()
        return eval(ast.unparse(syntax), names)

    def _aliases_in(self, syntax: ast.expr) -> list[str]:
        return sorted(name for name in _names_in(syntax) if name in self._columns)

    def _convert(self, syntax: ast.expr, depth: int) -> Node:
        check_depth(depth)

        def each(*children: ast.expr) -> tuple[Node, ...]:
            return tuple(self._convert(child, depth + 1) for child in children)

        if not self._aliases_in(syntax):
            return Value(_copied(self._run(syntax)))
        match syntax:
            case ast.Name(alias):
                return Column(self._columns[alias])
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return Call("known", _OPERATORS[type(operator)], each(left, right))
            case ast.BoolOp(connective, operands):
                check_depth(depth + len(operands))
                return _chain(_OPERATORS[type(connective)], each(*operands))
            case ast.Compare(left, signs, others) if all(type(s) in _OPERATORS for s in signs):
                pairs = zip(signs, itertools.pairwise(each(left, *others)))
                return _chain("and", [Call("known", _OPERATORS[type(s)], p) for s, p in pairs])
            case ast.Compare(left, [ast.In() | ast.NotIn() as sign], [members]):
                found = Call("method", "isin", each(left, members))
                return found if isinstance(sign, ast.In) else Call("known", "not", (found,))
            case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
                return Call("known", "not", each(operand))
            case ast.UnaryOp(sign, operand):
                unit = Value(-1 if isinstance(sign, ast.USub) else 1)
                return Call("known", "mul", (unit, *each(operand)))
            case ast.IfExp(condition, yes, no):
                return Call("known", "ifelse", each(condition, yes, no))
            case ast.List(items) | ast.Tuple(items):
                return Call("known", "list", each(*items))
            case ast.Attribute(owner, name):
                return Call("attribute", name, each(owner))
            case ast.Subscript(owner, ast.Constant() as position):
                return Call("known", "getitem", each(owner, position))
            case ast.Call(function, args, options) if all(option.arg for option in options):
                keywords = {str(option.arg): each(option.value)[0] for option in options}
                if isinstance(function, ast.Attribute) and self._aliases_in(function):
                    return Call("method", function.attr, each(function.value, *args), keywords)
                if not self._aliases_in(function):
                    return self._call(function, each(*args), keywords)
        return self._as_own_function(syntax)

    def _as_own_function(self, syntax: ast.expr) -> Call:
        """Any other Python, such as a slice or a comprehension, as a function of its columns."""
        aliases = self._aliases_in(syntax)
        source = f"lambda {', '.join(aliases)}: ({ast.unparse(syntax)})"
        function = freeze(self._run(ast.parse(source, mode="eval").body))
        columns = tuple(Column(self._columns[alias]) for alias in aliases)
        return Call("own", "<expression>", columns, {}, function)

    def _call(self, syntax: ast.expr, args: tuple[Node, ...], keywords: dict[str, Node]) -> Call:
        name = ast.unparse(syntax)
        if name == MEMBERSHIP:
            return Call("known", "in", args)
        if name == RANGE:
            raise DiscriminantError(
                "Inside a function, a:b is the numbers from a to b, so it cannot take a column. "
                "For a product, write I(a * b)."
            )
        if name in _TYPED and not self._caller_defines(name):
            return Call("known", name, args, keywords)
        if name == "c" and not self._caller_defines(name):
            return Call("known", "list", args)

        # Any other name is looked up. A library's function is ours, under whatever name.
        function = self._run(syntax)
        if function is max or function is min:
            raise _no_such_function(function.__name__)
        if known := library_name(function):
            return Call("known", known, args, keywords)
        short = name.rpartition(".")[2]
        if short in _TYPED and function is getattr(patsy, short, None):
            return Call("known", short, args, keywords)
        return Call("own", name, args, keywords, freeze(function))

    def _caller_defines(self, name: str) -> bool:
        """The caller's own function of this name wins, but not math.log or numpy.poly."""
        theirs = self._scope.get(name)
        library = (getattr(theirs, "__module__", None) or "numpy").partition(".")[0]
        return callable(theirs) and library not in ("math", "numpy", "patsy")


def _names_in(syntax: ast.expr) -> set[str]:
    return {part.id for part in ast.walk(syntax) if isinstance(part, ast.Name)}


def _chain(connective: str, operands: Any) -> Node:
    return reduce(lambda left, right: Call("known", connective, (left, right)), operands)


def _copied(constant: Any) -> Any:
    if type(constant).__module__.startswith("patsy"):
        return constant  # its contrasts refuse to be copied, and are not kept
    return freeze(constant) if callable(constant) else copy.deepcopy(constant)


# Advice on what cannot be read

_SUMMARY = "center(x) or scale(x), which remember the training data, or a fixed number"
EQUIVALENTS = {
    "relevel": 'C(f, Treatment("b")) for a predictor, or factor(g, levels=c("b", "a")) left of ~',
    "cut": "pd.cut(x, [0, 10, 20])",
    "findInterval": "np.digitize(x, [0, 10, 20])",
    "interaction": "f:h",
    "paste": 'I(f + " " + h)',
    "paste0": "I(f + h)",
    "polym": "poly(x, 2) * poly(y, 2), or (x + y)^2 + I(x^2) + I(y^2)",
    "s": "ns(x, df=4)",
    "offset": "the column as an ordinary term, since a discriminant function has no offset",
    "droplevels": "the column itself, since unused levels are ignored",
    "as.character": "factor(x), or x.astype(str)",
    "as.logical": "I(x != 0)",
    "as.Date": 'pd.to_datetime(day), or pd.Timestamp("2020-01-31") for a constant',
    "is.finite": "I(!is.na(x) & abs(x) < Inf)",
    "grepl": 'f.str.contains("pattern")',
    "substr": "f.str[0:2]",
    "tolower": "f.str.lower()",
    "toupper": "f.str.upper()",
    "nchar": "f.str.len()",
    "rowSums": "I(x + y)",
    "rowMeans": "I((x + y) / 2)",
    "max": "pmax(x, y) for the larger in each row, or a fixed number",
    "min": "pmin(x, y) for the smaller in each row, or a fixed number",
    **dict.fromkeys(["ordered", "as.ordered"], "C(f, Poly, levels=[...])"),
    **dict.fromkeys(["mean", "median", "sd", "var", "quantile", "rank"], _SUMMARY),
}


def _no_such_function(name: str) -> DiscriminantError:
    return DiscriminantError(f"A formula here has no {name}(). Use {EQUIVALENTS[name]}.")


_IDIOMS = {
    r"\w\s*\$\s*[\w\0]": "Name the column alone: write x for d$x, and pass d as the data.",
    r"\w\[\s*,|\w\[\[": (
        'Name the columns, as in x + y, or pass data[["g", "x", "y"]] and write "g ~ .".'
    ),
    r"^1\s*\|": "There are no random effects. For several rows from one subject, use subject=.",
}


def _check_idioms(text: str) -> None:
    """Refuse a factor that is written in a way that only R can read."""
    bare = re.sub(QUOTED, "\0", text)
    for pattern, remedy in _IDIOMS.items():
        if re.search(pattern, bare):
            raise DiscriminantError(f"The term {text[:80]!r} cannot be read here. {remedy}")


# Python's words for a call that does not fit the function, and ours.
_WRONG_ARGUMENTS = {
    r"got an unexpected keyword argument ('\w+').*": r"has no argument \1",
    r"got multiple values for argument ('\w+')": r"is given \1 twice",
    r"missing \d+ required \S+ (arguments?): (.*)": r"needs the \1 \2",
    r"takes .* positional arguments? but .* given": "is given the wrong number of arguments",
}


def in_terms_of(term: str, cause: object) -> str:
    """The cause of a failure in this term, without the inner name of a function that it calls."""
    call = re.fullmatch(r"([\w.<>]+)\(\) (.*)", str(cause))
    if call is None:
        return str(cause)
    name = call[1].rpartition(".")[2]
    is_typed = re.search(rf"\b{re.escape(name)}\s*\(", term)
    complaint = call[2]
    for pattern, ours in _WRONG_ARGUMENTS.items():
        complaint = re.sub(pattern, ours, complaint)
    for argument in re.findall(r"([\w.]+)\s*=", term):  # R's na.rm reached Python as na_rm
        complaint = complaint.replace(repr(argument.replace(".", "_")), repr(argument))
    return f"{name}() {complaint}" if is_typed else f"a function in it {complaint}"
