"""The view that SQL dashboards read. Its columns are public: add to them, never change them."""

from app.calibration.channels import CHANNELS
from app.calibration.results import HIGH, LOW, VALUE, Flag

_NEXT = ",\n            "
_CHANNELS = _NEXT.join(f"r.{name}" for name in CHANNELS)
# A mean in SQL leaves invalid periods out unasked, as one from the API does.
_RESULTS = _NEXT.join(
    f"CASE WHEN (r.time <@ marks.times) IS NOT TRUE\n"
    f"                THEN r.{column} / 100::float8 END AS {name}"
    for column, name in (("value", VALUE), ("low", LOW), ("high", HIGH))
)
_FLAGS = f"{_NEXT}    ".join(
    f"CASE WHEN r.flags & {flag.value} > 0 THEN '{name.lower()}' END"
    for name, flag in Flag.__members__.items()
)

DDL = [
    f"""
        CREATE VIEW calibrated_readings AS SELECT
            r.time, sensors.id AS sensor, stations.id AS station, stays.place,
            {_CHANNELS},
            {_RESULTS},
            r.version AS model_version,
            concat_ws(
                ';',
                {_FLAGS}
            ) AS flags,
            r.first_version AS first_model_version,
            CASE WHEN r.time <@ marks.times THEN (
                SELECT reason FROM invalid_periods
                WHERE sensor = sensors.id AND r.time <@ tstzrange(since, until)
                ORDER BY since, id LIMIT 1
            ) END AS invalid
        FROM readings AS r
        JOIN sensors ON sensors.number = r.sensor
        LEFT JOIN stations ON stations.number = r.station
        LEFT JOIN stays ON stays.sensor = sensors.id
            AND r.time >= stays.since AND r.time < coalesce(stays.until, 'infinity')
        LEFT JOIN (
            SELECT sensor, range_agg(tstzrange(since, until)) AS times
            FROM invalid_periods GROUP BY sensor
        ) AS marks ON marks.sensor = sensors.id
    """
]
