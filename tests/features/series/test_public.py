from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from app.web import public_cache
from tests.client import ok, refusal
from tests.console.visitor import Visitor, text
from tests.features.series.samples import VALUE, fields, pages, send

HOME = {"name": "Mrs Lin", "place": "lin-house", "latitude": 23.96543, "longitude": 120.96789}
SECRETS = "Mrs Lin", "lin-house", "23.965", "120.967", "barbecue", "pm2_5_cf1", "humidity"
MEANS = "/v1/sensors/home/readings"


def ago(hours):
    this_hour = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    return (this_hour - timedelta(hours=hours)).isoformat()


@pytest.fixture
def page(admin):
    """A public key of a station with one home's sensor, whose last reading is marked invalid."""
    admin.station()
    admin.preset()
    ok(admin.put("/v1/sensors/home", json={"station": "puli"} | HOME))
    send(admin, "home", ago(3), [20] * 18)
    spoilt = {"from": ago(0.2), "to": ago(0), "reason": "A barbecue"}
    ok(admin.post("/v1/sensors/home/invalid-periods", json=spoilt))
    return admin.with_key("public", "puli")


def test_it_gets_values_at_rounded_coordinates_and_nothing_private(admin, page):
    [row] = ok(page.get("/v1/latest"))["items"]
    assert fields([row], "sensor", "latitude", "longitude", "aqi") == [("home", 23.97, 120.97, 71)]
    [point] = ok(page.get("/v1/latest?format=geojson"))["features"]
    assert point["geometry"]["coordinates"] == [120.97, 23.97]
    assert point["properties"].keys() == row.keys()

    hours = page.readings("home", interval="hour")
    assert fields(hours, VALUE) == [20] * 3
    whole = admin.readings("home", interval="hour")
    assert hours == [{name: one[name] for name in hours[0]} for one in whole]

    paths = "/v1/latest", "/v1/latest?format=geojson", "/v1/readings?interval=day"
    for client, leaked in ((admin, list(SECRETS)), (page, [])):
        said = "".join(client.get(path).text for path in paths)
        assert [secret for secret in SECRETS if secret in said] == leaked


@pytest.mark.parametrize(
    ("path", "status"),
    [
        (MEANS, 403),
        ("/v1/readings?station=puli", 403),
        (f"{MEANS}?interval=hour&as_published=true", 403),
        (f"{MEANS}?interval=hour&format=parquet", 403),
        ("/v1/latest?format=csv", 403),
        ("/v1/places/lin-house/readings?interval=hour", 403),
        ("/v1/latest?station=other", 403),
        ("/v1/latest?limit=10001", 422),
        (f"{MEANS}?interval=hour&limit=10001", 422),
        (f"{MEANS}?interval=hour&from=2024-01-01&to=2024-02-03", 422),
        (f"{MEANS}?interval=day&from=2024-01-01", 422),
    ],
)
def test_it_gets_no_raw_readings_files_places_or_long_exports(page, path, status):
    refusal(page.get(path), status)


def test_a_period_without_a_start_is_bounded(admin, page):
    send(admin, "home", ago(24 * 40), [20] * 6)
    assert len(page.readings("home", interval="hour")) == 3
    assert len(page.readings("home", interval="hour", to=ago(24 * 39))) == 1


def test_sensors_that_are_not_public_look_like_those_that_do_not_exist(admin, page):
    admin.station("other")
    for sensor, station in (("away", "other"), ("spare", None), ("old", "puli"), ("two", "puli")):
        ok(admin.put(f"/v1/sensors/{sensor}", json={"station": station}))
    ok(admin.delete("/v1/sensors/old"))
    for sensor in ("away", "spare", "old", "unknown"):
        for path in (f"/v1/latest?sensor={sensor}", f"/v1/sensors/{sensor}/readings?interval=day"):
            assert refusal(page.get(path), 404) == f"There is no public sensor {sensor!r}."
    assert fields(pages(page, "/v1/latest", limit=1), "sensor") == ["home", "two"]
    everywhere = admin.with_key("public")
    assert fields(pages(everywhere, "/v1/latest", limit=1), "sensor") == ["away", "home", "two"]


def test_a_station_without_sensors_has_empty_replies(admin):
    admin.station()
    page = admin.with_key("public", "puli")
    assert ok(page.get("/v1/latest"))["items"] == []
    assert ok(page.get("/v1/latest?format=geojson"))["features"] == []
    assert ok(page.get("/v1/readings?interval=hour&order=time"))["items"] == []


def test_it_cannot_sign_in_to_the_console(page):
    assert "a public page's key" in text(Visitor(page.app).sign_in(page.key), 403)


def test_replies_are_kept_for_a_minute_and_answer_their_tag_with_304(admin, page, monkeypatch):
    monkeypatch.setattr(public_cache, "monotonic", lambda: 1000.0)
    first = page.get("/v1/latest")
    assert first.headers["cache-control"] == "public, max-age=60"
    assert "etag" not in admin.get("/v1/latest").headers
    send(admin, "home", ago(0), [70])

    monkeypatch.setattr(public_cache, "monotonic", lambda: 1059.0)
    again = page.get("/v1/latest")
    assert (again.content, again.headers["age"]) == (first.content, "59")
    tag = {"if-none-match": f'"other", W/{first.headers["etag"]}'}
    unchanged = page.get("/v1/latest", headers=tag)
    assert (unchanged.status_code, unchanged.content) == (304, b"")
    assert unchanged.headers["etag"] == first.headers["etag"]
    assert "features" in ok(page.get("/v1/latest", headers={"accept": "application/geo+json"}))

    monkeypatch.setattr(public_cache, "monotonic", lambda: 1060.0)
    assert fields(ok(page.get("/v1/latest", headers=tag))["items"], VALUE) == [70]


def test_a_revoked_key_gets_no_kept_reply(admin, page):
    ok(page.get("/v1/latest"))
    admin.delete(f"/v1/keys/{ok(admin.get('/v1/keys'))['items'][-1]['id']}")
    refusal(page.get("/v1/latest"), 401)


def test_the_docs_list_every_public_field(page):
    [row] = ok(page.get("/v1/latest"))["items"]
    section = (Path(__file__).parents[3] / "docs/dashboards.md").read_text().split("## A public")[1]
    assert [name for name in row if f"`{name}`" not in section.split("\n## ")[0]] == []
