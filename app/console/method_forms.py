"""A method's `params` as the boxes of a form, made from their JSON Schema."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson

from app.console.template_filters import PRESETS, label
from app.features.training.service import MethodInfo


@dataclass(frozen=True, slots=True)
class ParamBox:
    param: str
    about: str
    default: str
    choices: list[str]  # empty where anything may be typed
    takes_list: bool
    keys: list[str]  # of a param that maps these to numbers, each in a box of its own

    @property
    def label(self) -> str:
        return "Correction" if self.choices == [*PRESETS] else label(self.param)

    def options(self) -> list[tuple[str, str]]:
        """The choices and their texts, after one that leaves the param unset."""
        if self.choices == [*PRESETS]:
            return [("", "My own coefficients"), *PRESETS.items()]
        unset = f"The usual ({self.default})" if self.default else "–"
        return [("", unset), *((choice, choice) for choice in self.choices)]

    def text(self, params: Mapping[str, object]) -> str:
        """What the box holds, to show these params."""
        return _written(params.get(self.param))

    def value(self, text: str) -> object:
        """Parse the box's text as JSON, or else as plain text, split at commas for a list."""
        if self.takes_list and not text.startswith("["):
            return [_parsed(word.strip()) for word in text.split(",")]
        return _parsed(text)


def boxes(method: MethodInfo) -> Iterator[ParamBox]:
    for param, schema in method.params.get("properties", {}).items():
        kinds = [kind for kind in schema.get("anyOf", [schema]) if kind.get("type") != "null"]
        choices = [_choices(kind) for kind in kinds]
        yield ParamBox(
            param,
            about=schema.get("description", ""),
            default=_written(schema.get("default")),
            choices=[choice for some in choices for choice in some] if all(choices) else [],
            takes_list=all(kind.get("type") == "array" for kind in kinds),
            keys=kinds[0].get("propertyNames", {}).get("enum", []),
        )


def params(method: MethodInfo, form: Mapping[str, str]) -> dict[str, object]:
    """The params whose boxes were filled in."""
    found: dict[str, object] = {}
    for box in boxes(method):
        name = f"{method.name}.{box.param}"
        if weights := {key: text for key in box.keys if (text := form.get(f"{name}.{key}"))}:
            found[box.param] = weights
        elif text := form.get(name):
            found[box.param] = box.value(text)
    return found


def _parsed(text: str) -> object:
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(text)
    return text


def _choices(kind: dict[str, Any]) -> list[str]:
    allowed = [True, False] if kind.get("type") == "boolean" else kind.get("enum", [])
    return list(map(_written, allowed))


def _written(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_written, value))
    return (
        "" if value is None else value if isinstance(value, str) else orjson.dumps(value).decode()
    )
