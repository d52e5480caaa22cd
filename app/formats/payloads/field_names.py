"""What each kind of device calls its fields."""

import re
from functools import lru_cache
from typing import Literal

from app.core.channels import CHANNELS, COUNTS
from app.formats.mapping import FieldSource
from app.formats.payloads.json_reading import Dialect


def _plain(channels: dict[str, str]) -> dict[str, FieldSource]:
    return {field: FieldSource(channel=channel) for field, channel in channels.items()}


def _on_laser(
    laser: Literal["a", "b"], pattern: str, channels: dict[str, str]
) -> dict[str, FieldSource]:
    return {pattern.format(f): FieldSource(channel=to, laser=laser) for f, to in channels.items()}


def _device(name: str, sources: dict[str, FieldSource], housekeeping: str) -> Dialect:
    return Dialect(name, sources.get, re.compile(housekeeping).fullmatch)


_OURS = {name: FieldSource(channel=name) for name in CHANNELS}

_PURPLEAIR_LASER = {
    **{
        f"{theirs}_{written}": f"{size}_{variant}"
        for theirs, size in (("pm1_0", "pm1"), ("pm2_5", "pm2_5"), ("pm10_0", "pm10"))
        for written, variant in (("cf_1", "cf1"), ("atm", "atm"))
    },
    **{f"p_{count[1:]}_um": count for count in COUNTS},
}
_PURPLEAIR = {
    **_on_laser("a", "{}", _PURPLEAIR_LASER),
    **_on_laser("b", "{}_b", _PURPLEAIR_LASER),
    **_plain({"current_humidity": "humidity", "pressure": "pressure"}),
    "current_temp_f": FieldSource(channel="temperature", unit="F"),
}
_PURPLEAIR_CHORES = (
    r"SensorId|DateTime|Geo|Mem|mem(frag|fb|cs)|Id|lat|lon|Adc|loggingrate|place|version|uptime"
    r"|rssi|ssid|wlstate|period|http(success|sends)|hardware(version|discovered)|current_dewpoint_f"
    r"|\w+_680|status_\d+|(p25aqic|pm2[._]5_aqi|(pa_|ts_|ts_s_)?latency|key[12]_count"
    r"|(key[12]_)?response(Code)?(_date)?)(_b)?"
)
PURPLEAIR = _device("purpleair", _PURPLEAIR, _PURPLEAIR_CHORES)
_OLD_PURPLEAIR = re.compile(r"[1-4]\.\d+\w?")  # 4.11 was the last before 5.00
_OTHER_VARIANT = {
    f"{size}_{one}{laser}": f"{size}_{other}{laser}"
    for size in ("pm1_0", "pm2_5", "pm10_0")
    for one, other in (("cf_1", "atm"), ("atm", "cf_1"))
    for laser in ("", "_b")
}


def with_true_variants(fields: dict[str, object]) -> dict[str, object]:
    """Undo the swap of the labels cf_1 and atm in a PurpleAir's firmware up to 4.11.

    The true cf1 is never the lower one, so a payload that a relay has mended is left alone.
    """
    if not _OLD_PURPLEAIR.fullmatch(str(fields.get("version"))):
        return fields
    cf1, atm = fields.get("pm2_5_cf_1"), fields.get("pm2_5_atm")
    if isinstance(cf1, int | float) and isinstance(atm, int | float) and cf1 > atm + 1:
        return fields
    return {_OTHER_VARIANT.get(name, name): value for name, value in fields.items()}


_AIRROHR_SIZES = {"P0": "pm1", "P2": "pm2_5", "P1": "pm10"}
_AIRROHR_CLIMATE = ("BME280", "BMP280", "BMP", "SHT3X", "HTU21D", "SCD30", "DS18B20", "SEN5X")
_AIRROHR = {
    **{
        f"{chip}_{field}": FieldSource(channel=f"{size}_atm" if chip == "PMS" else size)
        for chip in ("SDS", "PMS", "HPM", "NPM", "IPS", "SPS30", "SEN5X")
        for field, size in _AIRROHR_SIZES.items()
    },
    **{
        f"{chip}_{name}": FieldSource(channel=name, unit=unit)
        for chip in _AIRROHR_CLIMATE
        for name, unit in (("temperature", None), ("humidity", None), ("pressure", "Pa"))
    },
}
# Its counts are of the particles below each size, and ours of those above.
_AIRROHR_CHORES = (
    r"samples|(min|max)_micro|interval|signal|GPS_\w+|DNMS_\w+|SCD30_co2_ppm|(dur|ratio)P[12]"
    r"|(SPS30|NPM|IPS|SEN5X)_(N\d+|P(0\d|4|5)|TS|NOX|VOC)"
)
AIRROHR = _device(
    "sensor-community",
    _AIRROHR
    | _plain(_AIRROHR_SIZES | {"temperature": "temperature", "humidity": "humidity"})
    | {"pressure": FieldSource(channel="pressure", unit="Pa")},
    _AIRROHR_CHORES,
)

_AIRGRADIENT = {
    **{
        f"{theirs}{written}": f"{size}_{variant}"
        for theirs, size in (("pm01", "pm1"), ("pm02", "pm2_5"), ("pm10", "pm10"))
        for written, variant in (("Standard", "cf1"), ("", "atm"))
    },
    **{
        f"pm{size}Count": count
        for size, count in zip(("003", "005", "01", "02", "50", "10"), COUNTS, strict=True)
    },
    "atmp": "temperature",
    "rhum": "humidity",
}
AIRGRADIENT = _device(
    "airgradient",
    _plain(_AIRGRADIENT | {"pm003_count": "n0_3"})
    | _on_laser("a", "channels.1.{}", _AIRGRADIENT)
    | _on_laser("b", "channels.2.{}", _AIRGRADIENT),
    r"(channels\.[12]\.)?(\w+Compensated|firmware)|serialno|time|wifi|boot(Count)?|ledMode|model"
    r"|rco2|(tvoc|nox)(Index|Raw|_index|_raw)|monitorDisplayCompensatedValues|channels",
)


def _folded(name: str) -> str:
    """One spelling for PM2_5, pm2p5 and pm-2.5, in which pm1_0 is still not pm10."""
    dotted = re.sub(r"(?<=\d)[_p,-](?=\d)", ".", name.lower())
    return re.sub(r"[\s_-]|(?<=\d)\.0(?!\d)", "", dotted)


_USUAL = {
    **{_folded(name): source for name, source in _OURS.items()},
    **_plain({"pm25": "pm2_5", "pm25cf1": "pm2_5_cf1", "pm25atm": "pm2_5_atm"}),
    **_plain({"pm25standard": "pm2_5_cf1", "pm25env": "pm2_5_atm"}),
    **_plain(dict.fromkeys(("temp", "tempc", "temperaturec", "airtemperature"), "temperature")),
    **dict.fromkeys(("tempf", "temperaturef"), FieldSource(channel="temperature", unit="F")),
    **_plain(dict.fromkeys(("hum", "rh", "relativehumidity", "airhumidity"), "humidity")),
    **_plain(dict.fromkeys(("airpressure", "barometricpressure"), "pressure")),
    **_plain({f"{_folded(size)}massconcentration": size for size in _AIRROHR_SIZES.values()}),
}
_USUAL_CHORES = (
    r"(?i:bat(t|tery)?_?(v|voltage|level|percent)?|vbat|rssi|snr|uptime|device_id|protocol_version"
    r"|typical_particle_size|pm4_mass_concentration|pm[\d_]+number_concentration)"
)

# Tasmota's names for a Plantower's fields. Its other chips have the usual ones.
_TASMOTA_PLANTOWER = _USUAL | _plain(
    {
        **{f"cf{_folded(size)[2:]}": f"{size}_cf1" for size in _AIRROHR_SIZES.values()},
        **{_folded(size): f"{size}_atm" for size in _AIRROHR_SIZES.values()},
        **{f"pb{_folded(count)[1:]}": count for count in COUNTS},
    }
)
_TASMOTA_CHIP = re.compile(
    r"(?i)(pms\d003t?|sds0x1|sps30|sen5\w|hpma115s0|vindriktning|bm[ep]\d80|sht\w\w?|htu21"
    r"|si70\d\d|am2301|dht11|aht\d\w)"
    r"(?:[-_](?:0x)?\d[\da-f]?){0,2}[_.](.+)"  # of several chips, each has its address and bus
)
_TASMOTA_CHORES = (
    r"(?i:[\w-]+[_.](dewpoint|seapressure|heatindex|pm4([._]0)?|ncpm[\d._]+|typsiz)"
    r"|(esp32|global)[_.]\w+)"
)


@lru_cache(maxsize=4096)
def _cached_usual(name: str) -> FieldSource | None:
    if chip := _TASMOTA_CHIP.fullmatch(name):
        names = _TASMOTA_PLANTOWER if chip[1].lower().startswith("pms") else _USUAL
        return names.get(_folded(chip[2]))
    return _USUAL.get(_folded(name))


def _usual(name: str) -> FieldSource | None:
    return _cached_usual(name) if len(name) < 64 else None


# A LoRaWAN decoder is written by anyone, so the usual names count in any spelling.
DECODER = Dialect("decoder", _usual, re.compile(_USUAL_CHORES).fullmatch)

# AirGradient's pm10 is an atm value, but anyone else's is not.
_RELAYED = _plain(_AIRGRADIENT) | {"pm10": _OURS["pm10"]} | _PURPLEAIR | _AIRROHR


def _relayed(name: str) -> FieldSource | None:
    return _RELAYED.get(name) or _usual(name)


LINES = Dialect(
    "lines",
    _relayed,
    re.compile(
        f"{_USUAL_CHORES}|{_AIRROHR_CHORES}|{_PURPLEAIR_CHORES}|{_TASMOTA_CHORES}"
    ).fullmatch,
)

# A program's own JSON: our channels' names, and else any that a device has
PLAIN = Dialect(
    "plain", lambda name: _OURS.get(name) or _relayed(name), {"sensor", "time"}.__contains__, _OURS
)

DIALECTS = {one.name: one for one in (PURPLEAIR, AIRROHR, AIRGRADIENT, DECODER, LINES, PLAIN)}
