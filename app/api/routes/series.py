from fastapi import Response

from app.api.auth import Keyed
from app.api.conventions import During, Name, Paged, json_response, listing, resource
from app.api.schemas import RESULT
from app.services import series

router = resource("Series")


@router.get("/v1/sensors/{sensor}/readings", openapi_extra=listing(RESULT))
def get_series(caller: Keyed, sensor: Name, period: During, paging: Paged) -> Response:
    return json_response(series.raw(caller, sensor, period, paging))
