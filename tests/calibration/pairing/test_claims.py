"""Data that cannot be what it claims is asked about, and the answer gives the right pairs."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from app.calibration.aqi import aqi, concentration, nowcast
from app.core.errors import Ambiguous, Invalid
from tests.calibration.pairing.samples import DAY, HOUR, air, hours, left_out, log, paired

TIME, AIR = hours(720), air(720)


def sensed(values, seed=1, noise=0.05):
    return (1.5 * values * np.random.default_rng(seed).normal(1, noise, len(values))).round(2)


def smoothed(values, mean):
    windows = sliding_window_view(np.append(np.full(23, np.nan), values), 24)
    return nowcast(windows[:, 12:]) if mean == "nowcast" else windows.mean(axis=1).round(1)


def table(reference, pm2_5=None, **channels):
    pm2_5 = sensed(AIR) if pm2_5 is None else pm2_5
    return log(TIME, reference=reference, pm2_5=pm2_5, **channels)


def question(*arguments, **settings):
    with pytest.raises(Ambiguous) as caught:
        paired(*arguments, **settings)
    return caught.value


@pytest.mark.parametrize("mean", ["nowcast", "24h"])
def test_a_smoothed_reference_is_asked_about_and_the_sensor_smoothed_alike(mean):
    rows = table(smoothed(AIR, mean), humidity=AIR)
    error = question(rows)
    assert (error.option, error.choices[0]) == ("reference_mean", mean)
    pairs, report = paired(rows, reference_mean=mean)
    assert (report.reference_mean, report.clock.stretches) == (mean, [])
    assert report.rows > 690
    assert pairs.readings.channel("pm2_5") == pytest.approx(1.5 * pairs.reference, rel=0.12)
    assert pairs.readings.channel("humidity") == pytest.approx(pairs.reference, rel=0.06)
    assert paired(rows, ask=False)[1] == report
    assert "seems to be" in paired(rows, reference_mean="hour", clock_shift=0)[1].warnings[-1]


def test_an_excluded_hour_has_no_share_in_a_smoothed_one():
    spoilt = np.where(np.arange(720) == 300, 1e5, 1.5 * AIR)
    pairs, _ = paired(table(smoothed(AIR, "nowcast"), spoilt), reference_mean="nowcast")
    assert TIME[300] not in pairs.time
    assert pairs.readings.channel("pm2_5") == pytest.approx(1.5 * pairs.reference, rel=0.15)


@pytest.mark.parametrize(
    ("heading", "option", "first"),
    [
        ("NowCast Conc.", "reference_mean", "nowcast"),
        ("PM2.5 24hr rolling average", "reference_mean", "24h"),
        ("pm25_aqi", "reference_scale", "us_aqi"),
    ],
)
def test_a_heading_is_evidence_too(heading, option, first):
    error = question(replace(table(AIR), reference_heading=heading))
    assert (error.option, error.choices[0]) == (option, first)
    assert heading in error.cause


def test_daily_means_are_no_running_means_and_no_nowcast():
    days = log(TIME[::24], reference=AIR.reshape(-1, 24).mean(axis=1))
    sides = log(TIME, pm2_5=sensed(AIR)), replace(days, reference_heading="PM2.5 24-hour")
    assert paired(*sides)[1].interval == "day"
    with pytest.raises(Invalid, match="needs hourly or finer"):
        paired(*sides, reference_mean="nowcast")


@pytest.mark.parametrize("seed", range(10))
def test_noise_gain_and_whole_numbers_raise_no_question(seed):
    rng = np.random.default_rng(seed)
    true = air(720, seed) * rng.uniform(0.3, 4)
    reference = (true + rng.normal(0, rng.uniform(0, 3), 720)).round()
    sensor = sensed(true, seed, rng.uniform(0.02, 0.3)) * rng.uniform(0.4, 1.5)
    for length in (168, 720):
        rows = log(TIME[:length], reference=reference[:length], pm2_5=sensor[:length])
        assert paired(rows)[1].reference_mean == "hour"


def test_a_slipped_clock_is_not_taken_for_smoothing():
    assert question(table(np.roll(AIR, 1))).option == "clock_shift"


@pytest.mark.parametrize("level", [0.25, 0.6, 2.5])
def test_an_index_is_asked_about_and_converted(level):
    true = (level * AIR).round(1)
    rows = table(aqi(true), sensed(true) / 1.2)
    assert question(rows).option == "reference_scale"
    assert paired(rows, reference_scale="us_aqi")[0].reference == pytest.approx(true, abs=0.8)
    assert list(paired(rows, reference_scale="concentration")[0].reference) == list(aqi(true))


def test_a_sensor_s_index_is_seen_too():
    rows = table(0.4 * AIR, aqi(sensed(0.4 * AIR)))
    assert question(rows).option == "sensor_scale"
    pairs, _ = paired(rows, sensor_scale="us_aqi")
    assert pairs.readings.channel("pm2_5") == pytest.approx(sensed(0.4 * AIR), abs=0.5)


def test_both_editions_of_the_index_convert_at_their_breakpoints():
    index = np.array([0, 50, 100, 200, 300, 500])
    assert list(concentration(index)) == [0, 9, 35.4, 125.4, 225.4, 325.4]
    assert list(concentration(index, before_2024=True)) == [0, 12, 35.4, 150.4, 250.4, 500.4]


def test_pm2_5_above_pm10_is_mended_in_the_unit_that_has_it():
    fine, coarse = sensed(AIR), sensed(AIR) * 1.4
    units = [
        log(TIME, sensor="sound", reference=AIR, pm2_5=fine, pm10=fine),
        log(TIME, sensor="crossed", reference=AIR, pm2_5=coarse, pm10=fine),
    ]
    error = question(units)
    assert (error.option, "Sensor crossed" in error.cause) == ("pm10", True)
    swapped = paired(units, pm10="swap")[0].readings
    assert list(swapped.channel("pm2_5")) == list(fine.repeat(2))
    dropped = paired(units, pm10="drop")[0].readings
    assert set(dropped.sensor[np.isnan(dropped.channel("pm10"))]) == {"crossed"}
    assert not np.isnan(paired(units, pm10="keep")[0].readings.channel("pm10")).any()


def test_days_at_zero_are_left_out_in_moderate_air():
    sensor = sensed(0.4 * AIR)
    sensor[100:172] = 0
    _, report = paired(table(0.4 * AIR, sensor))
    assert left_out(report) == {"dead": 72}
    assert "exactly 0 for 72 hours" in report.warnings[-1]
    assert paired(table(0.4 * AIR, sensor), zeros="keep")[1].rows == 720


def test_one_instrument_as_both_sides_is_refused():
    error = question(log(TIME, pm2_5=AIR), log(TIME, reference=AIR), roles=None)
    assert (error.option, error.choices) == ("roles", ["as_given"])
    assert "one is likely a copy" in paired(table(AIR, AIR))[1].warnings[0]


@pytest.mark.parametrize("every", [None, 1, 3])
def test_a_wrong_date_is_named_and_either_side_can_move(every):
    time, true = hours(2880), air(2880)
    monitor = log(time + DAY, reference=true)
    if every:
        days = true.reshape(-1, 24).mean(axis=1)
        monitor = log((time[::24] + DAY)[::every], reference=days[::every])
    sensor = log(time, pm2_5=sensed(true))
    error = question(sensor, monitor)
    assert ("a day behind" in error.cause, error.choices) == (True, ["24"])
    moved, report = paired(sensor, monitor, reference_clock_shift=-24)
    assert (moved.time[0], report.clock.checked) == (time[0], True)
    assert paired(sensor, monitor, clock_shift=24)[0].time[0] == time[0] + 24 * HOUR
    assert report.correlation > 0.98


def test_a_unit_without_pairs_is_no_witness_to_the_scale():
    backwards = log(TIME, sensor="a", pm2_5=100 - AIR)
    too_late = log(hours(48, TIME[-1] + DAY), sensor="b", pm2_5=AIR[:48])
    _, report = paired([backwards, too_late], log(TIME, reference=AIR.round()), clock_shift=0)
    assert [unit.rows for unit in report.units] == [720, 0]
    assert "Sensor a hardly follows" in report.warnings[0]
