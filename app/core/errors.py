"""Everything that pmcal refuses.

An error's class is the type of its cause, `cause` says it in words that read right anywhere, and
`fix` is what to do about it. A cause names no route, part, flag or box: where the remedy differs
between the API, the terminal and the console, it is one of `app.core.fixes`.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from app.core.fixes import Fix, SetOption

if TYPE_CHECKING:  # the command line imports this file, and must start at once
    from pydantic import ValidationError


class PmcalError(Exception):
    """A failure that is fit to show. `str` gives cause and fix in neutral words, for storing."""

    kind: ClassVar[str] = "error"  # its name in a problem document, which programs rely on

    def __init__(self, cause: str, fix: Fix | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix
        self.files: tuple[str, ...] = ()  # the file at fault, after the zip that holds it

    def __str__(self) -> str:
        return self.worded(str)

    def worded(self, words: Callable[[Fix], str]) -> str:
        """The cause, and the fix in a front end's `words`, which may start on a new line."""
        fix = words(self.fix) if self.fix else ""
        return f"{self.cause} {fix}" if fix[:1].strip() else self.cause + fix

    def blame(self, file: str) -> None:
        """Say which file the error is about."""
        self.cause, self.files = f"{file}: {self.cause}", (file, *self.files)


class Invalid(PmcalError):
    """Input that cannot be used."""

    kind = "invalid"

    @staticmethod
    def because(error: "ValidationError", subject: str) -> "Invalid":
        """What pydantic refused, after a `subject` such as "The layout cannot be used"."""
        return Invalid(f"{subject}: {describe(error.errors(include_url=False))}.")


class Ambiguous(Invalid):
    """Input that can be read in several ways. Setting `option` to one of `choices` settles it."""

    kind = "ambiguous"
    fix: SetOption

    def __init__(self, cause: str, fix: SetOption) -> None:
        super().__init__(cause, fix)

    @property
    def option(self) -> str:
        return self.fix.option

    @property
    def choices(self) -> list[str]:
        return list(self.fix.choices)


class TooLarge(PmcalError):
    """Input past a stated limit."""

    kind = "too_large"


class NotFound(PmcalError):
    """No such thing exists."""

    kind = "not_found"


class Conflict(PmcalError):
    """The request contradicts what is stored."""

    kind = "conflict"


class Unauthenticated(PmcalError):
    """The key is absent, unknown or revoked."""

    kind = "unauthenticated"


class Forbidden(PmcalError):
    """The key's role or station does not allow this."""

    kind = "forbidden"


class Overloaded(PmcalError):
    """Too much work is waiting. Sending it again later is safe."""

    kind = "overloaded"


class Unavailable(PmcalError):
    """Something that pmcal needs, such as its database, cannot be used now."""

    kind = "unavailable"


_KINDS = {cls.kind: cls for cls in PmcalError.__subclasses__()}


def from_problem(problem: Mapping[str, Any]) -> PmcalError:
    """The error that a server's problem document stands for, for a client to raise again."""
    cause = problem.get("cause", problem["detail"])
    fix = Fix.from_json(problem["fix"]) if "fix" in problem else None
    error: PmcalError
    if "option" in problem:
        plain = SetOption(problem["option"], tuple(problem["choices"]))
        error = Ambiguous(cause, fix if isinstance(fix, SetOption) else plain)
    else:
        error = _KINDS.get(problem.get("kind", ""), PmcalError)(cause, fix)
    error.files = tuple(problem.get("files", ()))
    return error


def quoted(value: object) -> str:
    """A user's value, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 70 else f"{text[:69]}…"


Fault = Mapping[str, Any]  # an item of `ValidationError.errors()`

_SHOWN = 5

# Each phrase, and the types of fault that it words. Braces name entries of the fault's `ctx`.
_TYPES = {
    "is missing": "missing missing_argument",
    "is not known here": "extra_forbidden unexpected_keyword_argument",
    "must be text": "string_type string_unicode",
    "must be a number": "float_type float_parsing",
    "must be a finite number": "finite_number",
    "must be a whole number": "int_type int_parsing int_from_float",
    "is too large": "int_parsing_size",
    "must be true or false": "bool_type bool_parsing",
    "must be a list": "list_type tuple_type set_type frozen_set_type",
    "must be an object with named fields": "dict_type model_type model_attributes_type",
    "must be a date, such as 2024-01-31": "date_type date_parsing date_from_datetime_parsing"
    " date_from_datetime_inexact",
    "must be a time, such as 2024-01-31T13:00:00Z": "datetime_type datetime_parsing"
    " datetime_from_date_parsing timezone_aware",
    "must be a time of day, such as 03:00": "time_type time_parsing",
    "must be an address, such as https://example.org": "url_type url_parsing url_scheme",
    "must be over {gt}": "greater_than",
    "must be at least {ge}": "greater_than_equal",
    "must be under {lt}": "less_than",
    "must be at most {le}": "less_than_equal",
    "must be a multiple of {multiple_of}": "multiple_of",
    "must have {min_length} or more characters": "string_too_short",
    "must have at most {max_length} characters": "string_too_long",
    "must have {min_length} or more items": "too_short",
    "must have at most {max_length} items": "too_long",
    "must be {expected}": "literal_error enum",
    "must have {expected_tags} as its {discriminator}": "union_tag_invalid",
    "lacks its {discriminator}": "union_tag_not_found",
    "is not JSON ({error})": "json_invalid",
    "has characters that are not allowed there, or too many": "string_pattern_mismatch",
}
_PHRASES = {kind: phrase for phrase, kinds in _TYPES.items() for kind in kinds.split()}
# In a fault's place, pydantic also names the member of a union that it tried.
_MEMBERS = frozenset({"str", "int", "float", "bool", "date", "datetime"})


def describe(faults: Iterable[Fault]) -> str:
    """What pydantic found wrong, in our own words, such as "`latitude` must be at most 90".

    The first few faults make one clause. pydantic's texts are never shown.
    """
    found: dict[str, dict[str, None]] = {}
    for fault in faults:
        place = _place(fault)
        if place not in found and len(found) == _SHOWN:
            break
        found.setdefault(place, {})[_phrase(fault)] = None
    return "; ".join(_clause(place, list(phrases)) for place, phrases in found.items())


def _clause(place: str, phrases: list[str]) -> str:
    """A field has several phrases where it may be of several types."""
    phrase = ", or ".join(x.removeprefix(": ") for x in phrases)
    if phrases[0].startswith(": "):
        return f"`{place}`: {phrase}" if place else phrase
    return f"`{place}` {phrase}" if place else f"the value {phrase}"


def _place(fault: Fault) -> str:
    steps = [str(step) for step in fault["loc"]]
    named = [steps.pop()] if steps and fault["type"] in ("missing", "extra_forbidden") else []
    steps = [
        step
        for depth, step in enumerate(steps)
        if not ((depth and step in _MEMBERS) or "[" in step or step.startswith("constrained-"))
    ]
    return ".".join(steps + named)[:200]


def _phrase(fault: Fault) -> str:
    """What follows the field's name: a predicate, or a colon and a clause of its own."""
    context = {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in fault.get("ctx", {}).items()
    }
    if fault["type"] in ("value_error", "assertion_error"):  # raised by a validator of ours
        return f": {context['error']}".removesuffix(".")
    from app.core.schemas import ID_PATTERN  # pydantic, which clients must start without

    if str(context.get("pattern")).endswith(ID_PATTERN):
        if fault["input"] in (".", ".."):
            return "cannot be . or .., which an address cannot hold"
        return "must be an id of 1 to 64 letters, digits, dots, colons, dashes or underscores"
    return _PHRASES.get(fault["type"], "cannot be used as it is").format_map(context)
