"""From rows to a dataset's pairs: each monitor by itself, so that no bad one spoils the rest."""

from collections.abc import Sequence
from dataclasses import replace

from app.calibration.pairing.dropped_rows import SourceRows, summed_up
from app.calibration.pairing.one_monitor import (
    PairingSettings as PairingSettings,
    pair_one,
    require_units,
)
from app.calibration.pairing.report import DatasetReport, MonitorReport, TimeRange
from app.calibration.pairing.warnings import unit_reports
from app.calibration.scores import correlation
from app.core.channels import primary_channel
from app.core.errors import Invalid
from app.core.readings import Pairs

MAX_MONITORS = 200


def pair(
    sensors: Sequence[SourceRows], references: Sequence[SourceRows], settings: PairingSettings
) -> tuple[Pairs, DatasetReport]:
    """Like `pair_one`, with each sensor's rows beside the `monitor` that they name, if any.

    A monitor that gives no pairs, or that raises a question, is left out and named in the
    report, as one answer may be wrong for the others. Raises what `pair_one` does if all are.
    """
    names = sorted({log.monitor for log in sensors})
    if names in ([], [""]):
        return pair_one(sensors, references, settings)
    require_few(names)
    require_units({unit for log in sensors for unit in set(log.readings.sensor)}, settings)
    made, faults = {}, {}
    for name in names:
        own, feed = ([log for log in logs if log.monitor == name] for logs in (sensors, references))
        try:
            made[name] = pair_one(own, feed, _for_units_of(own, settings))
        except Invalid as fault:
            faults[name] = fault
    if not made:
        raise faults[names[0]]
    pairs = Pairs.join([own.at(name) for name, (own, _) in made.items()])
    reports = {name: report for name, (_, report) in made.items()}
    return pairs, _joined(pairs, reports, faults, settings)


def require_few(monitors: Sequence[str]) -> None:
    """Raise `Invalid` if there are more than `MAX_MONITORS`."""
    if len(monitors) > MAX_MONITORS:
        raise Invalid(f"A dataset holds at most {MAX_MONITORS} monitors. Check the monitor column.")


def _for_units_of(logs: Sequence[SourceRows], settings: PairingSettings) -> PairingSettings:
    units = {unit for log in logs for unit in set(log.readings.sensor)}
    shifts = {unit: x for unit, x in settings.answers.sensor_clock_shifts.items() if unit in units}
    return replace(
        settings,
        excluded=[period for period in settings.excluded if period.sensor in {None, *units}],
        answers=settings.answers.model_copy(update={"sensor_clock_shifts": shifts}),
    )


def _joined(
    pairs: Pairs,
    reports: dict[str, DatasetReport],
    faults: dict[str, Invalid],
    settings: PairingSettings,
) -> DatasetReport:
    """The monitors' reports as one. Where they differ in kind, the one with most pairs speaks."""
    parts = list(reports.values())
    largest = max(parts, key=lambda part: part.rows)
    primary = primary_channel(pairs.readings.channels)
    monitors = [
        MonitorReport(monitor=name, rows=part.rows, correlation=part.correlation)
        for name, part in reports.items()
    ] + [MonitorReport(monitor=name, rows=0, reason=str(x)) for name, x in faults.items()]
    warnings = [one.warning for one in monitors if one.reason]
    warnings += [f"At {name}: {text}" for name, part in reports.items() for text in part.warnings]
    warnings += [
        f"At {name}: The sensors give {part.primary_channel}, and the others {primary}. A model"
        " reads one of the two, and is for one kind of sensor."
        for name, part in reports.items()
        if primary not in part.channels
    ]
    clock = {
        "sensor_shifts": settings.answers.sensor_clock_shifts,
        "checked": all(part.clock.checked for part in parts),
        "stretches": [stretch for part in parts for stretch in part.clock.stretches],
    }
    periods = [part.period for part in parts]
    units = sorted({unit.sensor for part in parts for unit in part.units})
    return DatasetReport(
        rows=len(pairs),
        rows_read=sum(part.rows_read for part in parts),
        period=TimeRange(start=min(x.start for x in periods), end=max(x.end for x in periods)),
        interval=largest.interval,
        reference_mean=largest.reference_mean,
        channels=list(pairs.readings.channels),
        primary_channel=primary,
        correlation=correlation(pairs.readings.channel(primary), pairs.reference),
        units=unit_reports(pairs, primary, units),
        monitors=monitors,
        left_out=summed_up([rows for part in parts for rows in part.left_out]),
        blanked=summed_up([rows for part in parts for rows in part.blanked]),
        excluded=list(settings.excluded),
        clock=largest.clock.model_copy(update=clock),
        warnings=warnings,
    )
