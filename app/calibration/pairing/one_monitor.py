"""From a sensor's rows and one monitor's to pairs, and a report on them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from app.calibration.artifact.inputs import lasers_disagree
from app.calibration.completeness import QUARTER, interval_of, usual_spacing
from app.calibration.pairing.answers import Answers
from app.calibration.pairing.averaging import (
    InstrumentMeans,
    Sides,
    average,
    hourly_sides,
    nearest_hour,
    over_days,
    straddled,
    usual_minute,
)
from app.calibration.pairing.channel_checks import (
    as_concentrations,
    check_scales,
    require_two_instruments,
    with_sizes_in_order,
)
from app.calibration.pairing.clock_check import check_clocks
from app.calibration.pairing.dropped_rows import DroppedRows, SourceRows
from app.calibration.pairing.quality import (
    LIMITS,
    REFERENCE,
    dead,
    screen_readings,
    screen_reference,
    stuck,
)
from app.calibration.pairing.report import DatasetReport, Exclusion, Reason, TimeRange, written
from app.calibration.pairing.sensor_grouping import Unit, measured, sort_into_units, whole
from app.calibration.pairing.smoothing import smooth_alike
from app.calibration.pairing.warnings import (
    require_pairs,
    require_rows,
    sensor_phrase,
    unit_reports,
    warnings,
)
from app.calibration.scores import correlation
from app.core.channels import CHANNELS, WEATHER, primary_channel
from app.core.errors import Invalid
from app.core.readings import Floats, Pairs, Readings
from app.core.time_zones import DAY, HOUR, local_time, moment


@dataclass(frozen=True, slots=True)
class PairingSettings:
    timezone: str  # the station's
    # Hours added to the sensors' times. Any number, even 0, overrules the clock check.
    clock_shift: float | None = None
    excluded: Sequence[Exclusion] = ()
    answers: Answers = field(default_factory=Answers)
    # Without it only the clock check asks. A reference that is seen to be smoothed is then paired
    # as such, and the other doubts are passed over.
    ask: bool = True


def pair_one(
    sensors: Sequence[SourceRows], references: Sequence[SourceRows], settings: PairingSettings
) -> tuple[Pairs, DatasetReport]:
    """Screen, average and match one monitor's rows. Return the pairs, and a report on them.

    Without `references`, the sensors' rows are paired tables that hold the reference too. Raises
    `Invalid` if the rows make no dataset, and `Ambiguous` if an option must settle a doubt, such as
    a clock that seems to be off.
    """
    tables, answers = not references, settings.answers
    sensors = [as_concentrations(log, answers) for log in sensors]
    # Agencies revise their data, so the file given last comes first, and wins.
    references = [as_concentrations(log, answers) for log in references[::-1]] or sensors
    require_rows(sensors, references)
    primary = primary_channel(measured(sensors))
    dropped = DroppedRows("sensor", sensors), DroppedRows("reference", references)
    if not tables:
        instrument = _reference_unit(references)
        monitor = _reference_means(instrument, dropped[1], settings)

    sides: Sides = {}
    for name, parts in sort_into_units(sensors).items():
        unit = with_sizes_in_order(Unit.of(name, parts), answers, ask=settings.ask)
        if tables:
            unit = _on_the_hour(unit)
            monitor = _reference_means(unit, dropped[1], settings)
        elif settings.ask and answers.roles != "as_given":
            require_two_instruments(unit, instrument)
        sides[name] = _sensor_means(unit, primary, monitor, dropped[0], settings), monitor
        for part in parts:
            if part.weather_only:
                dropped[0].keep(part.rows + part.first)

    require_units(sides, settings)
    _exclude(sides, settings.excluded)
    found = [] if answers.zeros else _leave_out_dead(sides)
    headings = [log.reference_heading for log in references]
    mean, smoothing = smooth_alike(sides, headings, answers.reference_mean, ask=settings.ask)
    clock = check_clocks(sides, settings.timezone, settings.clock_shift, answers)
    pairs, seconds = _match(_on_common_intervals(sides, settings.timezone))
    if tables:
        dropped[0].share_rows_with(dropped[1])
    left_out = dropped[0].left_out() + dropped[1].left_out(in_reading=not tables)
    require_pairs(pairs, seconds, primary, sensors, references, left_out)
    units = unit_reports(pairs, primary, list(sides))
    if settings.ask:
        check_scales(pairs, primary, units, sensors, references, answers)
    return pairs, DatasetReport(
        rows=len(pairs),
        rows_read=dropped[0].rows_read() + (0 if tables else dropped[1].rows_read()),
        period=TimeRange(start=moment(pairs.time[0]), end=moment(pairs.time[-1] + seconds)),
        interval="hour" if seconds == HOUR else "day",
        reference_mean=mean,
        channels=list(pairs.readings.channels),
        primary_channel=primary,
        correlation=correlation(pairs.readings.channels[primary], pairs.reference),
        units=units,
        left_out=left_out,
        blanked=dropped[0].blanked(),
        excluded=list(settings.excluded),
        clock=clock,
        warnings=warnings(pairs, primary, units, clock) + found + smoothing,
    )


def _reference_unit(logs: Sequence[SourceRows]) -> Unit:
    """The reference's files as one instrument's."""
    daily = {
        _interval(log.interval, np.sort(log.readings.time)) == DAY: log.file
        for log in logs
        if len(log.readings) > 1
    }
    if len(daily) > 1:
        raise Invalid(
            f"{daily[True]} holds daily values and {daily[False]} does not. "
            "Make a dataset with each."
        )
    for log in logs:
        if log.interval and HOUR + QUARTER < log.interval < DAY - HOUR:
            raise Invalid(
                f"{log.file or 'The reference'} holds means over {log.interval / HOUR:g} hours. "
                "Send hourly or finer values, or daily ones."
            )
    return Unit.of("", whole(logs))


def _interval(stated: float | None, time: Floats) -> int | None:
    return interval_of(stated or usual_spacing(time))


def _on_the_hour(unit: Unit) -> Unit:
    """Round an hourly table's wandering times, so that a row's two sides get the same hour."""
    time = unit.readings.time
    if _interval(unit.interval, time) != HOUR:
        return unit
    readings = replace(unit.readings, time=nearest_hour(time, usual_minute(time)))
    return replace(unit, readings=readings)


def _reference_means(
    unit: Unit, dropped: DroppedRows, settings: PairingSettings
) -> InstrumentMeans:
    """On the reference's own hours or days. Finer values are averaged to the station's hours."""
    time = unit.readings.time + HOUR * (settings.answers.reference_clock_shift or 0)
    given = time[~np.isnan(unit.reference)]
    # A paired table's rows may be closer than the reference values in them.
    interval = _interval(unit.interval if len(given) == len(time) else None, given)
    minute: float | None = None
    if interval == HOUR:
        minute = usual_minute(given)
        time = nearest_hour(time, minute)
    elif interval is None:
        minute = float(given[0] - local_time(given[:1], settings.timezone)[0]) % HOUR
    means = average(unit, time, screen_reference(unit.reference), REFERENCE, minute, dropped)
    means.leave_out(stuck(means.values, REFERENCE, means.seconds), Reason.STUCK)
    return means


def _sensor_means(
    unit: Unit,
    primary: str,
    monitor: InstrumentMeans,
    dropped: DroppedRows,
    settings: PairingSettings,
) -> InstrumentMeans:
    shift = settings.answers.sensor_clock_shifts.get(unit.name, settings.clock_shift or 0)
    time = unit.readings.time + HOUR * shift
    screened = screen_readings(unit.readings, primary)
    given = time[~np.isnan(unit.readings.channel(primary))]
    interval, minute = _interval(unit.interval, given), usual_minute(monitor.time)
    # Hourly means may start on another quarter than the reference's, as UTC's do in India.
    own = usual_minute(given) if interval == HOUR and not (given % QUARTER).any() else minute
    means = average(unit, time, screened, primary, None if interval == DAY else own, dropped)
    _require_one_unit(unit, given, dropped)

    means.leave_out(lasers_disagree(means.readings(unit.name), LIMITS), Reason.LASERS_DISAGREE)
    beside = monitor.at(means.time)
    means.leave_out(stuck(means.values, primary, means.seconds, beside), Reason.STUCK)
    for name in WEATHER:
        if name in means.channels:
            means.blank(name, stuck(means.channels[name], name, means.seconds), Reason.STUCK)
    return means if own == minute else straddled(means, (minute - own) % HOUR)


def _require_one_unit(unit: Unit, time: Floats, dropped: DroppedRows) -> None:
    conflicts = dropped.count(unit.rows, Reason.CONFLICT)
    # A spreadsheet that drops the seconds also makes repeats, but only in rows a minute apart.
    if not unit.name and conflicts > len(time) / 3 and usual_spacing(time) > 60:
        raise Invalid(
            f"{conflicts} of {len(time)} rows repeat a time with another value, so they seem to "
            "come from several units. Name each row's unit in a column `sensor`."
        )


def require_units(units: Collection[str], settings: PairingSettings) -> None:
    """Raise `Invalid` if a clock shift or an exclusion names a sensor that is none of the units."""
    shifted = [("A clock shift is given", name) for name in settings.answers.sensor_clock_shifts]
    excluded = [("A period is excluded", period.sensor) for period in settings.excluded]
    for subject, name in (*shifted, *excluded):
        if name is not None and name not in units:
            names = ", ".join(filter(None, sorted(units))) or "not named"
            raise Invalid(f"{subject} for {name!r}, but the units are {names}.")


def _leave_out_dead(sides: Sides) -> list[str]:
    """Return a sentence for each unit that this leaves something out of."""
    found = []
    for name, (means, monitor) in sides.items():
        beside = monitor.around(means.middles)
        if (zeros := dead(means.values, means.seconds, beside)).any():
            means.leave_out(zeros, Reason.DEAD)
            start, end = means.time[zeros][[0, -1]]
            found.append(
                f"{sensor_phrase(name)} reads exactly 0 for {zeros.sum() * means.seconds // HOUR}"
                f" hours between {written(start)} and {written(end + means.seconds)}, while the"
                f" reference moves from {np.nanmin(beside[zeros]):g} to"
                f" {np.nanmax(beside[zeros]):g} µg/m³. They are left out; `zeros` can keep them."
            )
    return found


def _exclude(sides: Sides, periods: Sequence[Exclusion]) -> None:
    for period in periods:
        for name, (means, _) in sides.items():
            if period.sensor in (None, name):
                touched = means.touching(period.start.timestamp(), period.end.timestamp())
                means.leave_out(touched, Reason.EXCLUDED)


def _on_common_intervals(sides: Sides, timezone: str) -> Sides:
    """Where either side is daily both become so, on the reference's days if it has its own."""
    hourly = hourly_sides(sides)
    covered = {name: len(means.time) * means.seconds for name, (means, _) in sides.items()}
    # A unit with a few stray rows looks daily too, and must not coarsen the others.
    if sum(covered[name] for name in hourly) > 0.75 * sum(covered.values()):
        for name in sides.keys() - hourly.keys():
            sides[name][0].leave_out(np.isfinite(sides[name][0].time), Reason.UNPAIRED)
        return hourly
    sensors, monitors = zip(*sides.values(), strict=True)
    daily = [x for x in monitors if x.seconds == DAY] or [x for x in sensors if x.seconds == DAY]
    starts: list[float] = []
    for start in np.unique(np.concatenate([means.time for means in daily])).tolist():
        if not starts or interval_of(start - starts[-1]) == DAY:
            starts.append(start)
    days = {means: over_days(means, np.array(starts), timezone) for means in {*sensors, *monitors}}
    return {name: (days[sensor], days[monitor]) for name, (sensor, monitor) in sides.items()}


def _match(sides: Sides) -> tuple[Pairs, int]:
    """The pairs in order of time and unit, and the seconds that each covers."""
    parts, references = [], []
    paired: dict[InstrumentMeans, list[Floats]] = defaultdict(list)
    for name, (means, monitor) in sides.items():
        reference = monitor.at(means.time)
        means.leave_out(np.isnan(reference), Reason.UNPAIRED)
        kept = ~np.isnan(means.values)
        parts.append(means.readings(name)[kept])
        references.append(reference[kept])
        paired[monitor].append(means.time[kept])
    for monitor, times in paired.items():
        monitor.leave_out(~np.isin(monitor.time, np.concatenate(times)), Reason.UNPAIRED)
    readings = Readings.join(parts)
    channels = {
        x: readings.channels[x] for x in CHANNELS if not np.isnan(readings.channel(x)).all()
    }
    pairs = Pairs(replace(readings, channels=channels), np.concatenate(references))
    return pairs[pairs.time.argsort(kind="stable")], means.seconds
