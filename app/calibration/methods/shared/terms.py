"""What a method's `inputs` can name: a channel, or the difference of two size bins."""

from collections.abc import Iterable, Sequence
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field, WithJsonSchema

from app.calibration.artifact.steps import Arithmetic, Step, run
from app.calibration.methods.contract import MIN_ROWS, Sample
from app.core.channels import COUNTS, MASSES, PARTICLES, PRIMARY, WEATHER
from app.core.readings import Floats

# The particles between 0.3 µm and each larger size
DIFFERENCES = {
    f"n0_3-{larger}": Arithmetic(name=f"n0_3-{larger}", op="subtract", args=("n0_3", larger))
    for larger in COUNTS[1:]
}
TERMS = (*PARTICLES, *DIFFERENCES, *WEATHER)
# The inputs of Badura et al. 2019 (doi:10.1007/s42452-019-0630-1), who lost the largest bin
# and did not measure pressure
REGRESSION_TERMS = (*MASSES, *list(DIFFERENCES)[:-1], "temperature", "humidity")
NETWORK_TERMS = (*REGRESSION_TERMS, *COUNTS[:-1])


def _validate_term(name: str) -> str:
    if name not in TERMS:
        raise ValueError(f"{name!r} is no input; choose from {', '.join(TERMS)}")
    return name


def _validate_terms(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(names)) < len(names):
        raise ValueError("name each input once")
    if set(names) <= set(WEATHER):
        raise ValueError("name at least one input that measures particles")
    return names


Term = Annotated[
    str, AfterValidator(_validate_term), WithJsonSchema({"type": "string", "enum": [*TERMS]})
]
Terms = Annotated[tuple[Term, ...], AfterValidator(_validate_terms)]
OneInput = Annotated[
    Annotated[Terms, Field(max_length=1)] | None,
    Field(description="One channel or bin difference. The default is the primary channel."),
]
ManyInputs = Annotated[
    Terms | None,
    Field(description="The default is the masses, bin differences, temperature and humidity."),
]


def differences(terms: Iterable[str]) -> list[Step]:
    """Return the steps that compute those terms that are differences of two size bins."""
    return [DIFFERENCES[term] for term in terms if term in DIFFERENCES]


def channels_of(terms: Iterable[str]) -> list[str]:
    """Return the channels that the terms are computed from, each once."""
    parts = (term.split("-") for term in terms)
    return list(dict.fromkeys(name for part in parts for name in part))


def leading(terms: Iterable[str]) -> str:
    """The term that says most directly how much PM2.5 there is."""
    return min(terms, key=lambda term: (term not in PRIMARY, term in WEATHER))


def tabulate(sample: Sample, terms: Sequence[str]) -> tuple[Sample, Floats]:
    """The rows that have all the terms, and a table with a column for each."""
    rows = sample.having(channels_of(terms))
    columns = run(differences(terms), rows.columns)
    return rows, np.column_stack([columns[term] for term in terms])


def term_columns(sample: Sample, wanted: Sequence[str] = TERMS) -> dict[str, Floats]:
    """A column for each of the wanted terms whose channels the sample has."""
    present = [term for term in wanted if sample.columns.keys() >= set(channels_of([term]))]
    columns = run(differences(present), sample.columns)
    return {term: columns[term] for term in present}


def available(sample: Sample, wanted: Sequence[str] = REGRESSION_TERMS) -> tuple[str, ...]:
    """The primary channel, and those of the wanted terms that the data has enough of.

    A term is left out if it is constant, repeats another, or would cost half of the rows.
    """
    columns = term_columns(sample, [sample.primary, *wanted])
    kept, rows = [sample.primary], ~np.isnan(columns[sample.primary])
    needed = max(rows.sum() / 2, MIN_ROWS)
    for term in columns:
        shared = rows & ~np.isnan(columns[term])
        values = columns[term][shared]
        repeats = any(np.array_equal(values, columns[other][shared]) for other in kept)
        if len(values) >= needed and np.ptp(values) and not repeats:
            kept.append(term)
            rows = shared
    return tuple(kept)
