from app.api.auth import Keyed
from app.api.conventions import Number, Paged, example, listing, resource
from app.db.keys import Key
from app.db.paging import Page
from app.services import keys
from app.services.keys import KeyRequest, NewKey

router = resource("Keys")

ASKED = {"role": "ingest", "station": "puli", "name": "roof gateway"}
KEY = {"id": 2, **ASKED, "created_at": "2025-01-06T08:00:00Z", "revoked_at": None}


@router.post(
    "/v1/keys", status_code=201, openapi_extra=example(KEY | {"key": "pmcal_…"}, ASKED, 201)
)
def create_key(caller: Keyed, request: KeyRequest) -> NewKey:
    """Only its hash is stored, so this reply is the one chance to copy it."""
    return keys.create(caller, request)


@router.get("/v1/keys", openapi_extra=listing(KEY))
def list_keys(caller: Keyed, paging: Paged) -> Page[Key]:
    """The keys that are not revoked."""
    return keys.browse(caller, paging)


@router.delete("/v1/keys/{id}", status_code=204)
def revoke_key(caller: Keyed, id: Number) -> None:
    """Every process refuses it within a second."""
    keys.revoke(caller, id)
