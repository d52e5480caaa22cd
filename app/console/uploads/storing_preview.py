"""The preview that reference and history files go through before anything is stored."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from fastapi import Response

from app.calibration.pairing.dropped_rows import SourceRows
from app.console.page_request import PageRequest
from app.console.uploads.questions import READING, Question, boxes
from app.core.channels import PRIMARY
from app.core.errors import Ambiguous, Invalid
from app.core.readings import Floats
from app.features.datasets.against_stored import ClockCheck
from app.features.datasets.from_files import DatasetFile, Origin
from app.features.files.service import FileSummary
from app.features.reference.service import ReferenceChanges
from app.features.stations.service import Station
from app.formats.options import ReadOptions
from app.web.uploads import Received

Lines = dict[str, tuple[Floats, Floats]]  # by name: epoch seconds in order, and µg/m³

# The options that the form itself has boxes for
_OWN_BOXES = {"timezone": "Time zone", "sensor": "Sensor's id"}


@dataclass(frozen=True, slots=True)
class StoringPreview:
    files: Sequence[FileSummary]
    lines: Lines
    clock: ClockCheck
    changes: ReferenceChanges | None = None  # what a monitor's files would do

    @property
    def files_with_side(self) -> list[DatasetFile]:
        side: Origin = "reference" if self.changes else "sensor"
        return [DatasetFile(side=side, **dict(file)) for file in self.files]

    @property
    def beside_stored(self) -> Lines:
        stored = lines(self.clock.stored)
        return self.lines | {f"{name} (stored)": line for name, line in stored.items()}


def lines(logs: Iterable[SourceRows]) -> Lines:
    """The PM2.5 of each sensor, or of the reference. Each log is one instrument's."""
    parts = defaultdict(list)
    for log in logs:
        time, channels = log.readings.time, log.readings.channels
        if log.reference is not None:
            parts["Reference"].append((time, log.reference))
        elif len(time):
            values = next((channels[name] for name in PRIMARY if name in channels), time * np.nan)
            parts[log.readings.sensor[0]].append((time, values))
    joined = {name: np.hstack(own) for name, own in parts.items()}
    return {name: tuple(x[:, x[0].argsort()]) for name, x in joined.items() if x.size}


async def preview_or_store(
    visit: PageRequest,
    station: Station,
    preview: Callable[[Received, ReadOptions], StoringPreview],
    store: Callable[[Received, ReadOptions], Response],
    further: Sequence[str] = (),
) -> Response:
    """Answer with a question, a refusal or the preview, until the preview's button is pressed.

    `further` are options that get a box, beside the usual ones.
    """

    def attempt(received: Received) -> Response:
        given = {name: text for name, text in received.fields.items() if name != "csrf"}
        pressed, zone = given.pop("then", None), given.get("timezone", station.timezone)
        shown, question, refusal = None, None, None
        try:
            options = received.options(ReadOptions())
            if pressed:
                return store(received, options)
            shown, zone = preview(received, options), options.timezone or zone
        except Ambiguous as error:
            if box := _OWN_BOXES.get(error.option):
                refusal = Invalid(f"{error.cause} Fill in the box “{box}” above.")
            else:
                question = Question.of(error, received.files, given=given)
        except Invalid as error:
            refusal = error
        answers = {name: text for name, text in given.items() if name not in _OWN_BOXES}
        usual = [option for option in (*READING, *further) if option not in _OWN_BOXES]
        return visit.page(
            "preview.html",
            station=station,
            zone=zone,
            preview=shown,
            question=question,
            refusal=refusal,
            groups=boxes({"Options": usual}, answers, question),
        )

    return await visit.with_uploads(attempt)
