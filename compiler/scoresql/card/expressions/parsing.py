"""From an expression's text to sqlglot's tree, refusing by name whatever the language lacks."""

import re
from functools import lru_cache

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.tokenizer_core import Token

from scoresql.card.expressions.tree import Expression, ExpressionError

MAX_CHARACTERS = 10_000
MAX_BRACKETS = 20
# SQL Server nests ten, and the compiler adds some of its own.
MAX_CASES = 6
MAX_DEPTH = 60

FUNCTIONS = (
    *("ABS", "FLOOR", "LEAST", "GREATEST", "COALESCE", "NULLIF"),
    *("SUBSTRING", "LEFT", "TRIM", "DATE_DIFF", "AGE_IN_YEARS"),
)
_SYNONYMS = ("SUBSTR", "DATEDIFF")
_KEYWORDS = ("AND", "OR", "NOT", "IN", "BETWEEN", "CASE", "WHEN", "THEN", "ELSE", "FROM", "FOR")
_SYMBOLS = ("+", "-", "*", "/", "=", "==", "<>", "!=", "<", "<=", ">", ">=", "(", ")", ",", ".")
_VALUES = (TokenType.STRING, TokenType.IDENTIFIER, TokenType.NUMBER)
_TODAY = r"CURRENT_(DATE|TIME|TIMESTAMP)|LOCALTIME(STAMP)?|NOW|TODAY|GETDATE|SYSDATE"
_HINTS = {
    "IF|IIF|IFF": "Write CASE WHEN ... THEN ... ELSE ... END.",
    "IFNULL|NVL|ISNULL": "Write COALESCE.",
    "AGE|DATE_SUB|DATESUB": "For completed years, write AGE_IN_YEARS(date_of_birth, application_date).",
    "ROUND": "To round x to a whole number, write FLOOR(x + 0.5).",
    "CAST|TRY_CAST|::": "To turn text into a number, write CASE x WHEN 'one' THEN 1 ... END.",
    "LN|LOG|LOG10|SQRT|EXP": "A feature needs none, since its bins depend only on the order of its values.",
    "LIKE|ILIKE": "Compare a part of the text, as in LEFT(x, 2) = 'AB'.",
}


def parse(expression: Expression) -> exp.Expr:
    try:
        return _parse(expression.text)
    except _Refused as refused:
        raise ExpressionError(expression, *refused.args) from None


def position(tree: exp.Expr) -> int:
    """Where a part of the tree starts. sqlglot records it only for names, constants and most functions."""
    starts = [node.meta["start"] for node in tree.walk() if "start" in node.meta]
    return int(min(starts)) if starts else position(tree.parent) if tree.parent else 0


class _Refused(Exception):
    """Its arguments are a position and a sentence."""


@lru_cache(maxsize=2048)
def _parse(text: str) -> exp.Expr:
    if len(text) > MAX_CHARACTERS:
        raise _Refused(MAX_CHARACTERS, f"it has over {MAX_CHARACTERS:,} characters. Split it into parts.")
    try:
        _check_tokens(sqlglot.tokenize(text, "duckdb"), text)
        tree = sqlglot.parse_one(text, "duckdb", into=exp.Condition)
    except sqlglot.errors.TokenError:
        opening = re.sub(r"'[^']*'|\"[^\"]*\"", lambda closed: " " * len(closed[0]), text)
        found = re.search(r"['\"]|/\*", opening)
        raise _Refused(found.start() if found else 0, "this quote is never closed. Close it.") from None
    except sqlglot.errors.ParseError as error:
        detail = error.errors[0] if error.errors else {}
        lines = text.splitlines(keepends=True)[: (detail.get("line") or 1) - 1]
        start = sum(map(len, lines)) + (detail.get("col") or 0) - len(detail.get("highlight") or "")
        raise _Refused(
            max(start, 0),
            "this is not valid SQL. Check the operators and brackets, and put double quotes round a "
            "column's name if it has spaces or signs in it.",
        ) from None
    except RecursionError:
        raise _Refused(0, "it is nested too deeply. Make a part of it a derived feature.") from None
    # sqlglot checks the arguments of every other function.
    if empty := next((each for each in tree.find_all(exp.Floor) if not each.this), None):
        raise _Refused(position(empty), "FLOOR needs a number. Give it one.")
    _check_depth(tree)
    return tree


def _check_tokens(tokens: list[Token], text: str) -> None:
    if not tokens:
        raise _Refused(0, "it is empty. Write an expression, or remove it.")
    brackets = 0
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        word = text[token.start : token.end + 1].upper()
        if token.token_type in _VALUES:
            continue
        is_name = bool(re.fullmatch(r"\w[\w$]*", word))
        is_call = is_name and following is not None and following.token_type == TokenType.L_PAREN
        brackets += (word == "(") - (word == ")")
        if brackets > MAX_BRACKETS:
            problem = f"brackets are nested over {MAX_BRACKETS} deep. Make a part of it a derived feature."
        elif word == ";":
            problem = "an expression is not a statement, so it takes no semicolon. Remove it."
        elif word in ("SELECT", "WITH"):
            problem = "an expression cannot hold a subquery. Join that value to the data as a column."
        elif re.fullmatch(_TODAY, word) and (is_call or token.token_type != TokenType.VAR):
            problem = (
                f"{word} would change an applicant's score from one day to the next. "
                "Use a column that holds the date of the application."
            )
        elif is_call and word not in (*FUNCTIONS, *_SYNONYMS, *_KEYWORDS):
            problem = f"there is no function {word}. {_hint(word, 'Choose from ' + ', '.join(FUNCTIONS))}"
        elif word in ("LIKE", "ILIKE") or not (is_name or word in _SYMBOLS):
            problem = f"the language has no {word[:30]}. {_hint(word, 'Remove it')}"
        else:
            continue
        raise _Refused(token.start, problem)


def _hint(word: str, otherwise: str) -> str:
    return next((hint for words, hint in _HINTS.items() if word in words.split("|")), f"{otherwise}.")


def _check_depth(tree: exp.Expr) -> None:
    waiting = [(tree, 1, 0)]
    while waiting:
        node, depth, cases = waiting.pop()
        cases += isinstance(node, exp.Case)
        if depth > MAX_DEPTH or cases > MAX_CASES:
            what = (
                f"CASE is nested over {MAX_CASES}" if cases > MAX_CASES else f"it is nested over {MAX_DEPTH}"
            )
            raise _Refused(position(node), f"{what} deep. Make a part of it a derived feature.")
        # A run of ANDs or of ORs is one level.
        waiting += [
            (child, depth + (not isinstance(node, exp.Connector) or type(child) is not type(node)), cases)
            for child in node.iter_expressions()
        ]
