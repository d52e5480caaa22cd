import gzip
import json

import pytest
from sqlalchemy import Engine, event

from tests.client import ok, refusal


@pytest.fixture(autouse=True)
def puli(admin):
    admin.station("puli")


def register(client, *lines, station="puli"):
    return client.post("/v1/sensors", params={"station": station}, content="\n".join(lines))


def test_two_hundred_sensors_register_in_one_step(admin):
    lines = ["Sensor ID,name,lat,lon,place"]
    lines += [f'{n:03},"Roof, {n}",24.{n},121,p{n}' for n in range(200)]
    assert ok(register(admin, *lines)) == {"registered": 200, "changed": 0, "unchanged": 0}
    assert ok(register(admin, *lines))["unchanged"] == 200
    sensor = ok(admin.get("/v1/sensors/007"))
    assert [sensor[k] for k in ("station", "name", "latitude", "place")] == [
        "puli",
        "Roof, 7",
        24.7,
        "p7",
    ]


def test_a_row_has_the_effect_of_a_put(admin):
    fields = {"name": "Roof", "latitude": 1.5, "laser_off": "a", "channel_map": {"dust": "pm2_5"}}
    ok(admin.put("/v1/sensors/a", json={"station": "puli", "place": "a", **fields}))
    head = "sensor,place,name,latitude,laser_off,channel_map"
    ok(register(admin, head, 'b,b,Roof,1.5,a,"{""dust"": ""pm2_5""}"', "c,,,,,"))

    def traces(sensor):
        found = ok(admin.get(f"/v1/sensors/{sensor}"))
        stays = ok(admin.get(f"/v1/places/{sensor}/sensors"))["items"]
        [noted] = ok(admin.get("/v1/events", params={"sensor": sensor}))["items"]
        kept = [found | {"created_at": 0}, stays, noted | {"id": 0, "time": 0}]
        return json.dumps(kept, sort_keys=True).replace(f'"{sensor}"', '"a"')

    assert traces("b") == traces("a")


def test_a_long_list_takes_no_query_for_each_row(admin):
    lines, queries = ["sensor,place", *(f"s{n},p{n}" for n in range(500))], []
    listener = Engine, "before_cursor_execute", lambda *call: queries.append(call)
    event.listen(*listener)
    try:
        assert ok(register(admin, *lines))["registered"] == 500
        assert ok(register(admin, *lines))["unchanged"] == 500
    finally:
        event.remove(*listener)
    assert 0 < len(queries) < 50


def test_a_list_may_be_gzipped(admin):
    assert ok(admin.post("/v1/sensors", content=gzip.compress(b"sensor\na")))["registered"] == 1


def test_an_empty_cell_keeps_its_value(admin):
    ok(admin.put("/v1/sensors/a", json={"name": "Roof"}))
    lines = "sensor;name;latitude;channel_map", 'a;;48,5;"{""dust"": ""pm2_5""}"'
    assert ok(register(admin, *lines))["changed"] == 1
    sensor = ok(admin.get("/v1/sensors/a"))
    assert (sensor["name"], sensor["latitude"], list(sensor["channel_map"])) == (
        "Roof",
        48.5,
        ["dust"],
    )


def test_a_list_with_a_replacement_can_be_sent_again(admin):
    lines = "sensor,place,place_since", "old,school,", "new,school,2024-05-01"
    ok(register(admin, *lines))
    assert ok(register(admin, *lines))["unchanged"] == 2
    stays = ok(admin.get("/v1/places/school/sensors"))["items"]
    assert [(s["sensor"], s["until"]) for s in stays] == [
        ("old", "2024-05-01T00:00:00Z"),
        ("new", None),
    ]


@pytest.mark.parametrize(
    ("lines", "causes"),
    [
        (
            ["sensor,latitude", "a,1", "b,91", "c d,1"],
            ["Line 3", "latitude", "Line 4", "sensor id"],
        ),
        (["sensor,station", "a,", "b,nowhere"], ["Line 3", "nowhere"]),
        (["sensor", "a", "a"], ["Line 3", "line 2"]),
        (["sensor,place", "a,roof", "b,roof"], ["Line 3", "place_since"]),
        (["sensor,name", "a,Roof, north"], ["Line 2", "more cells"]),
        (["name", "Roof"], ["`sensor`"]),
        (["sensor"], ["header"]),
    ],
)
def test_one_bad_line_saves_nothing(admin, lines, causes):
    detail = refusal(register(admin, *lines), 422)
    assert all(cause in detail for cause in causes), detail
    assert ok(admin.get("/v1/sensors"))["items"] == []


def test_a_stations_admin_cannot_take_anothers_sensor(admin):
    admin.station("other")
    ok(admin.put("/v1/sensors/b", json={"station": "other"}))
    assert "Line 3" in refusal(register(admin.with_key("admin", "puli"), "sensor", "a", "b"), 403)
    refusal(admin.get("/v1/sensors/a"), 404)
