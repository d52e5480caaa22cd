from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from pydantic import ValidationError

from app.calibration.artifact.evaluate import BLOCK, evaluate, evaluate_each
from app.calibration.artifact.schema import Artifact
from app.calibration.artifact.stack import Stackable
from app.calibration.simulation import simulate
from app.calibration.training.train import train
from app.core.readings import Readings
from app.core.results import FLAG_NAMES
from tests.calibration.collocations import AUTO, fleet

NAN = np.nan
INTERVAL = {"below": [1, 0.1], "above": [2, 0.1], "extrapolated": 2, "fallback": 1.5}


def form(weights, **fields):
    step = {"name": "y", "op": "linear", "args": [*weights], "weights": [*weights.values()]}
    parts = {"inputs": [*weights], "ranges": {"pm2_5": [0, 100]}, "steps": [step]}
    return parts | {"interval": INTERVAL | {"unit_unknown": 3}} | fields


def artifact(*forms, **fields):
    forms = forms or [form({"pm2_5": 0.5, "humidity": -0.1}), form({"pm2_5": 0.4})]
    return Artifact.model_validate({"timezone": "UTC", "forms": forms} | fields)


def answer(model, sensor="", **channels):
    columns = {name: np.array([value], float) for name, value in channels.items()}
    results = evaluate(model, Readings(np.array([NAN]), np.array([sensor], object), columns))
    *numbers, flags = (column[0] for column in astuple(results))
    return (*(None if np.isnan(number) else number for number in numbers), FLAG_NAMES[flags])


@pytest.mark.parametrize(
    ("channels", "expected"),
    [
        ({"pm2_5": 30, "humidity": 50}, (10, 8, 13, [])),
        ({"pm2_5": 30.011, "humidity": 50}, (10.01, 8, 13.01, [])),
        ({"pm2_5": 1, "humidity": 90}, (0, 0, 2, [])),
        ({"pm2_5": 25}, (10, 7, 14.5, ["fallback"])),
        ({"pm2_5": 25, "humidity": 255}, (10, 7, 14.5, ["fallback"])),
        ({"pm2_5": 210, "humidity": 50}, (100, 78, 124, ["extrapolated"])),
        ({"pm2_5": 250}, (100, 67, 136, ["fallback", "extrapolated"])),
        ({"pm2_5": 1000, "humidity": 0}, (500, 398, 604, ["extrapolated", "saturated"])),
        ({"pm2_5_atm": 30, "humidity": 50}, (None, None, None, ["missing_input"])),
        ({"pm2_5": -1}, (None, None, None, ["missing_input"])),
        ({"pm2_5": 1e308}, (None, None, None, ["missing_input"])),
    ],
)
def test_known_answers(channels, expected):
    assert answer(artifact(), **channels) == expected


def test_without_a_model_there_is_no_value():
    assert answer(None, pm2_5=30) == (None, None, None, ["no_model"])


def test_a_units_offset_follows_its_gain_and_stops_at_zero():
    model = artifact(gains={"a": 2, "b": 1}, offsets={"a": -20, "b": -50})
    assert [answer(model, unit, pm2_5=30)[0] for unit in "abc"] == [16, 0, 12]


def test_a_units_gain_and_doubt_apply_to_it_alone():
    model = artifact(gains={"a": 2, "b": 1}, doubts={"b": 2})
    assert answer(model, "a", pm2_5=15, humidity=50) == (10, 8, 13, [])
    assert answer(model, "b", pm2_5=30, humidity=50) == (10, 6, 16, [])
    assert answer(model, "c", pm2_5=30, humidity=50) == (10, 4, 19, ["unit_unknown"])
    assert answer(model, "a", pm2_5=600, humidity=50)[3] == ["extrapolated"]
    assert answer(model, "c", humidity=50)[3] == ["missing_input"]


def with_spreads(**fields):
    spreads = {"other_unit": [0.3, 0.4], "far_out": [0.6, 0.8]}
    interval = {"below": [4, 0], "above": [3, 0], "extrapolated": 1, "spreads": spreads}
    ranges = {"pm2_5": [0, 20], "humidity": [30, 50]}
    only = form({"pm2_5": 0.5, "humidity": 0}, interval=interval, ranges=ranges)
    return artifact(only, **{"format": 2} | fields)


def test_a_unit_that_is_not_listed_gets_the_flag_and_the_spread():
    model, reading = with_spreads(units=["a", ""]), {"pm2_5": 20, "humidity": 40}
    assert answer(model, "a", **reading) == answer(model, **reading) == (10, 6, 13, [])
    assert answer(model, "b", **reading) == (10, 5, 15, ["unit_unknown"])
    assert answer(with_spreads(), "b", **reading) == (10, 6, 13, [])


@pytest.mark.parametrize(
    ("pm2_5", "humidity", "expected"),
    [(20.001, 40, (10, 6, 13)), (30, 40, (15, 10, 20)), (20, 10, (10, 5, 15))],
)
def test_the_interval_widens_with_the_distance_from_the_ranges(pm2_5, humidity, expected):
    assert answer(with_spreads(), pm2_5=pm2_5, humidity=humidity) == (*expected, ["extrapolated"])


def test_format_1_neither_takes_nor_writes_the_fields_of_format_2():
    with pytest.raises(ValidationError, match="need format 2"):
        with_spreads(format=1)
    with pytest.raises(ValidationError, match="need format 2"):
        artifact(units=["a"])
    written = artifact().model_dump_json()
    assert "units" not in written
    assert "spreads" not in written
    assert with_spreads(units=["b", "c", "a"]).model_dump()["units"] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("a", "b", "live", "value", "flags"),
    [
        (0, 80, NAN, None, ["lasers_disagree"]),
        (1, 5, NAN, 1.5, []),
        (60, 80, NAN, 35, []),
        (0, 80, 2, 40, ["fallback"]),
        (20, 900, 1, 10, ["fallback"]),
    ],
)
def test_lasers_must_agree_unless_one_is_switched_off(a, b, live, value, flags):
    lasers = {"pm2_5_a": a, "pm2_5_b": b, "live_laser": live}
    result = answer(artifact(), pm2_5=(a + b) / 2, humidity=0, **lasers)
    assert (result[0], result[3]) == (value, flags)


def test_one_laser_alone_cannot_disagree():
    assert answer(artifact(), pm2_5=30, humidity=50, pm2_5_a=30) == (10, 8, 13, [])


@pytest.mark.parametrize("weight", [1e308, -1e308, 1e6])
def test_a_form_that_breaks_down_gives_way(weight):
    model = artifact(form({"pm2_5": weight}), form({"pm2_5": 0.4}))
    assert answer(model, pm2_5=25) == (10, 7, 14.5, ["fallback"])


finite = st.floats(allow_nan=False, allow_infinity=False)
reaches = st.tuples(st.floats(0, 1e6), st.floats(0, 1e6))


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(
    op=st.sampled_from(["add", "subtract", "multiply", "divide", "minimum", "maximum", "power"]),
    constant=finite | st.sampled_from([-0.0, -1e-9]),
    gain=st.floats(min_value=1e-300, max_value=1e308),
    below=reaches,
    above=reaches,
    x=st.lists(st.floats() | st.floats(-0.0, 1000), min_size=1, max_size=8),
)
def test_no_valid_artifact_gives_a_disordered_or_unwritable_number(
    op, constant, gain, below, above, x
):
    steps = [{"name": "y", "op": op, "args": ["pm2_5", constant]}]
    interval = {"below": below, "above": above, "extrapolated": 100}
    model = artifact(form({"pm2_5": 0}, steps=steps, interval=interval), gains={"": gain})
    results = evaluate(model, Readings.unnamed(np.zeros(len(x)), {"pm2_5": np.array(x)}))
    table = np.array([results.low, results.value, results.high])
    served = table[:, ~np.isnan(table).all(axis=0)]
    assert np.isfinite(served).all()
    assert not np.signbit(served).any()
    assert (np.diff(served, axis=0) >= 0).all()


@pytest.mark.parametrize(
    "forms",
    [
        [form({"pm2_5": 1}, interval=INTERVAL | {"below": [-1, 0]})],
        [form({"pm2_5": 1}, interval=INTERVAL | {"extrapolated": 1e308})],
        [form({"pm2_5": 1, "pm2_5_a": 1})],
        [form({"pm2_5": 1, "pm1": 1}, inputs=["pm2_5"])],
        [form({"pm2_5": 1})] * 33,
    ],
)
def test_an_unsound_artifact_is_refused(forms):
    with pytest.raises(ValidationError):
        artifact(*forms)


def test_a_row_gets_the_same_bits_alone_as_in_a_table_of_several_blocks():
    responses, rng = {"a": 0.8, "b": 1.2}, np.random.default_rng(0)
    model = train(AUTO, fleet(simulate(8400)[::7], responses)).artifact
    whole = fleet(simulate(BLOCK // 2, seed=1), responses | {"c": 9}).readings

    def patchy(values):
        return np.where(rng.random(len(values)) < 0.2, NAN, values)

    channels = {name: patchy(values) for name, values in whole.channels.items()}
    table = Readings(patchy(whole.time), whole.sensor, channels)
    results = evaluate(model, table)
    for row in range(0, len(table), 37):
        rows = slice(row, row + 1)
        np.testing.assert_equal(astuple(evaluate(model, table[rows])), astuple(results[rows]))


def test_a_row_gets_the_same_bits_from_its_model_alone_as_among_other_models():
    rng = np.random.default_rng(0)
    fleets = [{"a": 0.8, "b": 1.2}, {"a": 1.1, "c": 0.7}, {"b": 1.3, "c": 1}, {"a": 1}, {"b": 1}]
    models = [train(AUTO, fleet(simulate(600, seed=n), x)).artifact for n, x in enumerate(fleets)]
    for power, gain in ((2, 1.5), (2, 0.5), (0.5, 2)):
        steps = [{"name": "y", "op": "power", "args": ["pm2_5", power]}]
        per_unit = {"gains": {"a": gain}, "offsets": {"b": gain}, "doubts": {"a": 1 + gain}}
        models.append(artifact(form({"pm2_5": 0}, steps=steps), **per_unit))
    orders = {"pm2_5": 2, "pm1": 1}, {"pm1": 3, "pm2_5": 1}, {"pm2_5": 1, "pm1": 5}
    models += [artifact(form(weights), form({"pm2_5": weights["pm1"]})) for weights in orders]
    stackables = [*map(Stackable, models)]
    assert len({one.shape for one in stackables}) <= len(models) - 6

    whole = fleet(simulate(300, seed=9), {"a": 1, "b": 4, "c": 30}).readings
    channels = {k: np.where(rng.random(len(x)) < 0.2, NAN, x) for k, x in whole.channels.items()}
    table = Readings(whole.time, whole.sensor, channels)
    which = rng.integers(len(models) + 1, size=len(table))
    served = {one: np.flatnonzero(which == at).tolist() for at, one in enumerate(stackables)}
    together = evaluate_each(served, table)
    for at, model in enumerate([*models, None]):
        alone = evaluate(model, table[which == at])
        np.testing.assert_equal(astuple(together[which == at]), astuple(alone))


def test_no_rows_get_no_results():
    assert len(evaluate(artifact(gains={"a": 2}), simulate(9).readings[:0]).value) == 0
