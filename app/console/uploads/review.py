"""What a collocation's files and a form's answers come to: pairs, a question or a refusal."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from app.calibration.pairing.pair import pair
from app.calibration.pairing.report import DatasetReport
from app.calibration.pairing.warnings import sensor_phrase
from app.console.uploads.questions import Question
from app.core.errors import Ambiguous, Invalid
from app.core.readings import Pairs
from app.core.time_zones import DAY
from app.features.datasets.from_files import RowsToPair, read_uploads
from app.features.datasets.schemas import Excluded, UploadOptions
from app.formats.containers.archives import Upload, size

# Options that move times, beside the shifts themselves
_TIMING = ("timezone", "stamp", "time_column", "start_time")


@dataclass(slots=True)
class Review:
    typed: dict[str, str]  # the answers that still hold
    units_left_out: list[str]
    timing: str = ""  # a digest of the files and zones, which the form sends back
    shift_dropped: bool = False
    options: UploadOptions = field(default_factory=UploadOptions)
    rows: RowsToPair = field(default_factory=lambda: RowsToPair(()))
    pairs: Pairs | None = None
    report: DatasetReport | None = None
    question: Question | None = None
    refusal: Invalid | None = None

    @property
    def periods(self) -> list[str]:
        """The excluded periods, as they were written."""
        return list(filter(None, self.typed["exclude"].split("; ")))

    def unit_of(self, warning: str) -> str:
        """The sensor that a warning is about, if it is one of several."""
        units = [x.sensor for x in self.report.units] if self.report else []
        about = [unit for unit in units if f"{sensor_phrase(unit)} " in warning]
        return max(about, key=len) if about and len(units) > 1 else ""


def review_files(uploads: Sequence[Upload], given: dict[str, str], timezone: str) -> Review:
    """Read and pair the files. A shift is dropped if other zones or files have made it wrong."""
    typed = dict(given)
    shown, units = typed.pop("timing", None), typed.pop("leave_out", "").splitlines()
    periods = typed.get("exclude", "").replace(";", "\n").splitlines()
    typed["exclude"] = "; ".join(dict.fromkeys(filter(None, map(str.strip, periods))))
    zones = sorted(item for item in typed.items() if item[0].endswith(_TIMING))
    files = [(upload.name, size(upload.content)) for upload in uploads]
    timing = hashlib.sha256(repr((timezone, zones, files)).encode()).hexdigest()

    found = _attempt(uploads, typed, units, timezone)
    shifts = {name: x for name, x in typed.items() if name.endswith("clock_shift") and x != "0"}
    if shifts and shown not in (None, timing) and _clocks_disagree(found):
        unshifted = {name: text for name, text in typed.items() if name not in shifts}
        fresh = _attempt(uploads, unshifted, units, timezone)
        asked = fresh.question
        if not (asked and shifts.get(asked.option) in dict(asked.choices)):
            found, fresh.shift_dropped = fresh, True
    # Until the files pair up, nothing has shown whether a shift suits them.
    found.timing = timing if found.report or not shown else shown
    return found


def _clocks_disagree(found: Review) -> bool:
    if found.question:
        return found.question.option.endswith("clock_shift")
    return bool(found.report and found.report.clock.stretches)


def _attempt(
    uploads: Sequence[Upload], typed: dict[str, str], units: list[str], timezone: str
) -> Review:
    found = Review(typed, list(dict.fromkeys(units)))
    try:
        options = UploadOptions.from_fields((typed | {"exclude": "\n".join(found.periods)}).items())
        found.options = options
        rows = found.rows = read_uploads(uploads, options, timezone)
        exclude = [*options.exclude, *(_all_of(unit, rows) for unit in found.units_left_out)]
        found.options = options.model_copy(update={"exclude": exclude})
        settings = found.options.settings(timezone)
        found.pairs, found.report = pair(rows.sensors, rows.references, settings)
    except Ambiguous as error:
        zone = found.options.all_files.timezone or timezone
        found.question = Question.of(error, uploads, zone, typed)
    except Invalid as error:
        found.refusal = error
    return found


def _all_of(unit: str, rows: RowsToPair) -> Excluded:
    """A period that covers the unit's rows, however they are shifted."""
    times = [log.readings.time for log in rows.sensors if len(log.readings)]
    start, end = min(x.min() for x in times) - 3 * DAY, max(x.max() for x in times) + 3 * DAY
    return Excluded(start=start, end=end, sensor=unit, reason="The whole sensor is left out.")
