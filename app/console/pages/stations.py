"""Listing and adding stations, and each station's page and forms."""

from fastapi import APIRouter, Response

from app.console import channel_maps, method_forms
from app.console.page_request import EVERYTHING, SignedIn
from app.console.uploads.questions import Question, boxes
from app.core.caller import Caller
from app.core.errors import Ambiguous, Conflict
from app.core.schemas import Id, Label, Request
from app.core.time_zones import ZoneName
from app.database.paging import Paging
from app.features.credits import service as credits
from app.features.datasets import from_stored, service as datasets
from app.features.datasets.from_stored import StoredDatasetRequest
from app.features.health import service as health
from app.features.models import service as models
from app.features.readings.schemas import RecalibrationRequest
from app.features.recalibration import job as recalibration
from app.features.reference import collocations
from app.features.retraining import service as retraining
from app.features.series import latest
from app.features.stations import service as stations
from app.features.stations.service import StationRequest
from app.features.training import service as training
from app.web.routing import PathId

router = APIRouter()

SENSORS = 25


class NewStation(Request):
    """The boxes for a station that does not exist yet."""

    new_station: Id
    station_name: Label | None = None
    station_zone: ZoneName

    def check(self, caller: Caller, *, repeatable: bool = True) -> bool:
        """Refuse an id that is taken, and return whether the station has yet to be made.

        If `repeatable`, a station in service that is just as described passes.
        """
        caller.require_role_at(self.new_station, "admin")
        found = stations.list_stations(caller, EVERYTHING, retired=True).items
        if not (known := next((one for one in found if one.id == self.new_station), None)):
            return True
        if known.retired_at:
            raise Conflict(
                f"The station {known.id} exists already, and is retired. Bring it back on its page,"
                f" /stations/{known.id}, or give the new one another id."
            )
        same = known.timezone == self.station_zone and self.station_name in (None, known.name)
        if not (same and repeatable):
            raise Conflict(
                f"The station {known.id} exists already, in the zone {known.timezone}. "
                "Use that one, or give the new one another id."
            )
        return False

    def make(self, caller: Caller) -> None:
        if self.check(caller):
            request = StationRequest(timezone=self.station_zone, name=self.station_name)
            stations.put(caller, self.new_station, request)


@router.get("/stations")
def station_form(visit: SignedIn) -> Response:
    visit.caller.require_role("admin")
    return visit.page("new_station.html")


@router.post("/stations")
def add_station(visit: SignedIn) -> Response:
    new = NewStation.model_validate(visit.fields(*NewStation.model_fields))
    new.check(visit.caller, repeatable=False)
    new.make(visit.caller)
    return visit.redirect(f"/stations/{new.new_station}", "The station is added.")


@router.get("/stations/{station}")
def show_station(visit: SignedIn, station: PathId) -> Response:
    caller = visit.caller
    report = health.get(caller, station)  # first, as the values carry its verdicts
    values, more = latest.list_latest(caller, Paging(SENSORS), station)
    return visit.page(
        "station.html",
        station=stations.get(caller, station),
        health=report,
        versions=models.list_versions(caller, station, EVERYTHING).items,
        datasets=datasets.list_datasets(caller, station, EVERYTHING).items,
        sensors=values.to_dicts(),
        more=more,
        credit=credits.for_station(station),
    )


@router.get("/stations/{station}/manage")
def manage_station(visit: SignedIn, station: PathId) -> Response:
    caller = visit.caller
    return visit.page(
        "manage.html",
        station=datasets.station_for(caller, station),
        schedule=retraining.find(caller, station),
        methods=training.list_methods(caller).items,
        param_boxes=method_forms.boxes,
        collocations=collocations.list_collocations(caller, station, EVERYTHING).items,
    )


@router.post("/stations/{station}")
def change_station(visit: SignedIn, station: PathId) -> Response:
    if datasets.station_for(visit.caller, station).retired_at and "revive" not in visit.form:
        raise Conflict("The station has been retired meanwhile. Reload the page to bring it back.")
    asked = visit.fields("name", "timezone", "latitude", "longitude")
    channel_map = channel_maps.parsed(visit.form.get("channel_map", ""))
    if index := visit.form.get("index"):
        asked["index"] = index
    request = StationRequest.model_validate(asked | {"channel_map": channel_map})
    stations.put(visit.caller, station, request)
    return visit.redirect(f"/stations/{station}", "The station is saved.")


@router.post("/stations/{station}/retire")
def retire_station(visit: SignedIn, station: PathId) -> Response:
    stations.retire(visit.caller, station)
    return visit.redirect(f"/stations/{station}")


@router.post("/stations/{station}/cut")
def cut_dataset(visit: SignedIn, station: PathId) -> Response:
    visit.caller.require_role_at(station, "admin")
    answers = visit.other_fields("from", "to")
    request = StoredDatasetRequest.model_validate(visit.fields("from", "to") | answers)
    try:
        made = from_stored.create(visit.caller, station, request)
    except Ambiguous as error:
        question = Question.of(error)  # the answers so far stay in the form
        return visit.page("unread.html", question=question, groups=boxes({}, answers, question))
    return visit.redirect(f"/datasets/{made.dataset.id}")


@router.post("/stations/{station}/recalibrate")
def recalibrate(visit: SignedIn, station: PathId) -> Response:
    request = RecalibrationRequest.model_validate(visit.fields("version", "from", "to", "reason"))
    return visit.follow(recalibration.submit(visit.caller, station, request))
