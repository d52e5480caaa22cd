"""Uses the console's forms over plain HTTP, and makes the files that go into them."""

import re
from html import unescape

import polars as pl
from fastapi.testclient import TestClient

from app.calibration.simulation import simulate


class Visitor(TestClient):
    def __init__(self, app, key=None, **options):
        super().__init__(app, **options)
        if key:
            assert self.sign_in(key).url.path == "/"

    def token(self, path="/sign-in"):
        return re.search(r'name="csrf" value="(\w+)"', self.get(path).text)[1]

    def sign_in(self, key, path="/sign-in"):
        return self.post(path, data={"key": key, "csrf": self.token()})

    def submit(self, path, fields=None):
        """As a browser without scripts would."""
        return self.post(path, data={"csrf": self.token(), **(fields or {})})

    def upload(self, path, fields, **files):
        """As our script does. Each file is its name and its content."""
        return self.post(path, data=fields, files=files, headers={"x-csrf-token": self.token()})


def text(reply, status=200):
    """What a reader sees of a page."""
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"].startswith("text/html")
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", reply.text)).split())


def collocation(column="pm2_5", late=0):
    """A sensor's CSV, whose clock is `late` hours behind, and the monitor's."""
    pairs = simulate(24 * 21)
    channels = pairs.readings.channels

    def table(seconds, columns):
        time = pl.from_epoch(pl.Series(seconds).cast(pl.Int64)).dt.to_string("%F %T")
        return pl.DataFrame({"time": time, **columns}).write_csv().encode()

    sensor = {column: channels["pm2_5"], "humidity": channels["humidity"]}
    return table(pairs.time - 3600 * late, sensor), table(pairs.time, {"pm2_5": pairs.reference})
