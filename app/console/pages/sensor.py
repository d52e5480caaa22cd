"""A sensor's page, and the forms on it."""

from datetime import date, datetime, timedelta
from typing import Annotated

import polars as pl
from fastapi import APIRouter, Query, Response

from app.calibration.monitoring.health_rules import Neighbour
from app.console import attention, channel_maps, charts
from app.console.page_request import EVERYTHING, SignedIn
from app.console.template_filters import counted
from app.core.caller import Caller
from app.core.channels import PRIMARY
from app.core.errors import Conflict, Invalid
from app.core.periods import Period
from app.core.results import VALUE
from app.core.time_zones import DAY
from app.core.times import now
from app.database.paging import Paging
from app.features.credits import service as credits
from app.features.deletion import service as deletion
from app.features.health import service as health, shifts
from app.features.ingest import rejections
from app.features.reference import service as reference
from app.features.sensors import bulk_registration, invalid_periods, retirement, service as sensors
from app.features.sensors.invalid_periods import MarkRequest
from app.features.sensors.service import SensorRequest
from app.features.series import latest, service as series
from app.features.series.service import View
from app.features.stations import service as stations
from app.web.routing import PathId, PathNumber

router = APIRouter()

# A chart of more days than this shows daily means.
HOURLY_DAYS = 367
NEIGHBOURS = 4  # in a chart, the nearest first


@router.get("/sensors/{sensor}")
def show_sensor(
    visit: SignedIn,
    sensor: PathId,
    days: Annotated[int, Query(ge=0, le=36_500)] = 7,  # 0 for all
    first: str = "",
    last: str = "",
    beside: bool = False,
) -> Response:
    caller = visit.caller
    found = sensors.get(caller, sensor)
    watched = found.station and not found.retired_at
    report = health.of_sensor(caller, sensor) if watched else None  # first: `latest` shows it
    history = shifts.history(caller, sensor) if watched else None
    (row,) = latest.rows([found]).to_dicts()
    timezone = stations.get(caller, found.station).timezone if found.station else "UTC"
    try:
        view, refusal = (
            _view(caller, sensor, _period(first, last, days, row["time"], timezone)),
            None,
        )
    except Invalid as error:
        view, refusal = View(_period("", "", 7, row["time"], timezone), "hour"), error
    means = _means(caller, sensor, view)
    others = history.neighbours[:NEIGHBOURS] if beside and history else []
    if beside and history:
        others += [one for one in history.neighbours if one.kind == "monitor"][:1]
    if beside and found.station:
        others.append(Neighbour(id=found.station, kind="monitor", station=found.station))
    lines = {one: line for one in dict.fromkeys(others) if len(line := _line_of(caller, one, view))}
    raw = next((name for name in PRIMARY if name in means), None)
    figure = charts.recent(means, raw, timezone) if raw and len(means) else None
    return visit.page(
        "sensor.html",
        sensor=found,
        last=row,
        credit=credits.for_sensors(
            [sensor, *(one.id for one in lines if one.kind == "sensor")],
            monitors=[one.id for one in lines if one.kind == "monitor"],
        ),
        timezone=timezone,
        asked={"days": days, "first": first, "last": last, "beside": beside},
        interval=view.interval,
        refusal=refusal,
        alone=beside and not lines,
        figure=figure and charts.beside(figure, lines, timezone),
        ratios=charts.ratios(history.days) if history else None,
        health=report,
        remedy=attention.remedy(report.findings) if report else "",
        history=history,
        marks=invalid_periods.list_periods(caller, sensor, EVERYTHING).items,
        stations=visit.stations(),
        losses=visit.is_admin
        and rejections.list_rejections(caller, Paging(1), sensor=sensor, loss=True).items,
    )


def _period(first: str, last: str, days: int, newest: datetime | None, timezone: str) -> Period:
    """From the first day to the last, or else the `days` up to the sensor's newest reading."""
    if not (first or last):
        return Period(start=((newest or now()) - timedelta(days)).timestamp() if days else None)
    try:
        start = date.fromisoformat(first) if first else None
        end = date.fromisoformat(last) + timedelta(1) if last else None
    except (ValueError, OverflowError):
        raise Invalid("Give the days as in 2025-01-31.") from None
    if start and end and start >= end:
        raise Invalid("The first day is later than the last.")
    since, until = Period(start=start and str(start), end=end and str(end)).ends(timezone)
    return Period(start=since and since.timestamp(), end=until and until.timestamp())


def _view(caller: Caller, sensor: str, period: Period) -> View:
    """Cut the period to the days that have readings, and choose the means that suit its length."""
    time = _means(caller, sensor, View(period, "day"))["time"].dt.epoch("s")
    if not len(time):
        return View(period, "hour")
    start, end = period.seconds(None)
    margin = 1.1 * DAY  # the period may begin or end within a day, which may have 25 hours
    start, end = max(start, time[0] - margin), min(end, time[-1] + margin)
    return View(Period(start=start, end=end), "day" if end - start > HOURLY_DAYS * DAY else "hour")


def _means(caller: Caller, sensor: str, view: View) -> pl.DataFrame:
    return series.of_sensors(caller, [sensor], view).page(EVERYTHING)[0]


def _line_of(caller: Caller, other: Neighbour, view: View) -> pl.DataFrame:
    """A neighbour's calibrated means, or a monitor's values, as `time` and `value`."""
    if other.kind == "sensor":
        return _means(caller, other.id, view).select("time", value=VALUE).drop_nulls()
    held = (
        reference.list_values(caller, other.id, view.period, Paging(10**6)).items
        or reference.list_values(caller, other.id, view.period, EVERYTHING, "day").items
    )
    schema = pl.Schema({"time": pl.Datetime("us", "UTC"), "value": pl.Float64()})
    values = pl.DataFrame([(one.time, one.reference) for one in held], schema, orient="row")
    if view.interval == "hour":
        return values
    return values.group_by_dynamic("time", every="1d").agg(pl.mean("value"))


@router.post("/sensors/{sensor}/neighbours/invalidation")
def invalidate_shift(visit: SignedIn, sensor: PathId) -> Response:
    shifts.invalidate(visit.caller, sensor)
    return visit.redirect(f"/sensors/{sensor}", "Its readings since the shift no longer count.")


@router.post("/sensors/{sensor}/neighbours/acceptance")
def accept_shift(visit: SignedIn, sensor: PathId) -> Response:
    shifts.accept(visit.caller, sensor)
    return visit.redirect(f"/sensors/{sensor}", "The new level is now its usual one.")


@router.post("/sensors/{sensor}/neighbours/withdrawal")
def withdraw_acceptance(visit: SignedIn, sensor: PathId) -> Response:
    shifts.withdraw_acceptance(visit.caller, sensor)
    return visit.redirect(f"/sensors/{sensor}", "The level is no longer accepted.")


@router.post("/sensors/{sensor}/deletion")
def delete_readings(visit: SignedIn, sensor: PathId) -> Response:
    period = Period.model_validate(visit.fields("from", "to"))
    rows = deletion.delete_readings(visit.caller, sensor, period, visit.form.get("reason", "")).rows
    if not rows:
        raise Invalid("Nothing was deleted: the sensor has no reading in that period.")
    return visit.redirect(f"/sensors/{sensor}", f"{counted(rows, 'reading')} deleted.")


@router.post("/sensors/{sensor}")
def change_sensor(visit: SignedIn, sensor: PathId) -> Response:
    visit.caller.require_role("admin")
    if sensors.get(visit.caller, sensor).retired_at and "revive" not in visit.form:
        raise Conflict("The sensor has been retired meanwhile. Reload the page to bring it back.")
    asked = visit.fields("station", "name", "place", "latitude", "longitude", "laser_off")
    channel_map = channel_maps.parsed(visit.form.get("channel_map", ""))
    dates = visit.fields("station_since", "place_since", "rebuilt_at")
    asked |= {name: date for name, date in dates.items() if date}
    if visit.form.get("not_rebuilt"):
        asked["rebuilt_at"] = None
    aliases = bulk_registration.split_aliases(visit.form.get("aliases", ""))
    request = SensorRequest.model_validate(asked | {"channel_map": channel_map, "aliases": aliases})
    sensors.put(visit.caller, sensor, request)
    return visit.redirect(f"/sensors/{sensor}", "The sensor is saved.")


@router.post("/sensors/{sensor}/retire")
def retire_sensor(visit: SignedIn, sensor: PathId) -> Response:
    retirement.retire(visit.caller, sensor)
    return visit.redirect(f"/sensors/{sensor}")


@router.post("/sensors/{sensor}/invalid-periods")
def mark_invalid(visit: SignedIn, sensor: PathId) -> Response:
    request = MarkRequest.model_validate(visit.fields("from", "to", "reason"))
    invalid_periods.mark(visit.caller, sensor, request)
    return visit.redirect(f"/sensors/{sensor}", "The period no longer counts.")


@router.post("/sensors/{sensor}/invalid-periods/{number}/end")
def end_mark(visit: SignedIn, sensor: PathId, number: PathNumber) -> Response:
    invalid_periods.end(visit.caller, sensor, number, visit.form.get("to"))
    return visit.redirect(f"/sensors/{sensor}", "The period is ended. Later readings count again.")


@router.post("/sensors/{sensor}/invalid-periods/{number}/lift")
def lift_mark(visit: SignedIn, sensor: PathId, number: PathNumber) -> Response:
    invalid_periods.lift(visit.caller, sensor, number)
    return visit.redirect(f"/sensors/{sensor}", "The period counts again.")
