"""Finding and sorting sensors, and registering or retiring one or many."""

from typing import Literal

from fastapi import APIRouter, Response

from app.calibration.monitoring.health_rules import VERDICTS, HealthVerdict
from app.console.page_request import EVERYTHING, IdBox, SignedIn, checked_id, page_of
from app.console.template_filters import counted
from app.core.errors import Conflict, Invalid
from app.core.fixes import listing
from app.features.credits import service as credits
from app.features.health import service as health
from app.features.sensors import bulk_registration, retirement, service as sensors
from app.features.sensors.retirement import RetirementRequest
from app.features.sensors.service import SensorRequest
from app.features.series import latest
from app.formats.tables.sensor_list import MAX_SENSORS
from app.web.uploads import MAX_UPLOAD_BYTES

router = APIRouter()

PAGE = 100


@router.get("/sensors")
def list_sensors(
    visit: SignedIn,
    station: IdBox = "",
    search: str = "",
    show: Literal["", "attention", "retired"] | HealthVerdict = "",
    sort: Literal["health", "id", "value", "time"] = "health",
    cursor: str = "",
) -> Response:
    caller, wanted = visit.caller, search.strip().casefold()
    listed = sensors.list_sensors(caller, EVERYTHING, station or None, show == "retired").items
    reports = health.list_reports(caller, EVERYTHING).items
    verdicts = {one.sensor: one.verdict for report in reports for one in report.sensors}
    matching = [
        sensor
        for sensor in listed
        if wanted in f"{sensor.id} {sensor.name or ''} {sensor.place or ''}".casefold()
        and show in _groups("retired" if sensor.retired_at else verdicts.get(sensor.id, ""))
    ]
    if sort == "health":
        matching.sort(key=lambda sensor: -VERDICTS.index(verdicts.get(sensor.id, "ok")))
    elif sort != "id":
        column, highest = ("pm2_5_calibrated", True) if sort == "value" else ("time", False)
        order = latest.rows(matching)[column].arg_sort(descending=highest, nulls_last=highest)
        matching = [matching[at] for at in order]
    shown, page = page_of(matching, cursor, PAGE)
    return visit.page(
        "sensors.html",
        sensors=latest.rows(shown).to_dicts(),
        matching=[sensor.id for sensor in matching],
        page=page,
        stations=visit.stations(),
        station=station,
        search=search,
        show=show,
        sort=sort,
        most_listed=MAX_SENSORS,
        credit=credits.for_sensors(sensor.id for sensor in shown),
    )


def _groups(state: str) -> tuple[str, ...]:
    """The values of `show` that list a sensor in this state."""
    return ("", state, "attention") if state in VERDICTS[1:] else ("", state)


@router.post("/sensor-list/retire")
def retire_sensors(visit: SignedIn) -> Response:
    visit.caller.require_role("admin")
    if not (ids := " ".join(visit.form.getlist("sensor")).split()):
        raise Invalid("Tick the sensors that you want to retire.")
    request = RetirementRequest.model_validate(visit.fields("station") | {"sensors": ids})
    done = retirement.retire_many(visit.caller, request)
    return visit.redirect("/sensors", f"{counted(done.retired, 'sensor')} retired.")


@router.post("/sensors")
def register_sensor(visit: SignedIn) -> Response:
    sensor = checked_id(visit.form.get("id"))
    for known in sensors.list_sensors(visit.caller, EVERYTHING, retired=True).items:
        if sensor in (known.id, *known.aliases):
            state = ", which is retired" if known.retired_at else ""
            raise Conflict(
                f"There is a sensor {known.id} under that id already{state}. Change it on its own"
                f" page, /sensors/{known.id}."
            )
    request = SensorRequest.model_validate(visit.fields("station", "name"))
    sensors.put(visit.caller, sensor, request)
    return visit.redirect(f"/sensors/{sensor}", "The sensor is registered.")


@router.post("/sensor-list", max_body_size=MAX_UPLOAD_BYTES)
async def register_list(visit: SignedIn) -> Response:
    visit.caller.require_role("admin")
    done = await visit.with_uploads(
        lambda sent: bulk_registration.register(visit.caller, sent.only())
    )
    counts = f"{done.registered:,} registered, {done.changed:,} changed"
    notice = f"Sensors: {counts}, {done.unchanged:,} unchanged."
    if done.ignored_columns:
        notice += f" Columns passed over: {listing(done.ignored_columns)}."
    return visit.redirect("/sensors", notice)
