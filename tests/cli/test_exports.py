import os
from pathlib import Path

import pytest

from tests.client import ok


@pytest.mark.parametrize(
    "line",
    [
        "events --sensor",
        *(
            f"{name} --station"
            for name in ("events", "rejections", "rejections kept", "jobs", "sensors", "sources")
        ),
    ],
)
def test_a_mistyped_filter_does_not_pass_for_an_empty_list(pmcal, line):
    assert f"There is no {line.partition('--')[2]} 'pulli'" in pmcal(f"{line} pulli", 1)


def test_a_replaced_file_stays_private_and_a_link_stays_a_link(pmcal, admin):
    admin.station()
    (file := Path("private.csv")).touch(0o600)
    (link := Path("link.csv")).symlink_to(file)
    pmcal("export --station puli link.csv")
    assert link.is_symlink()
    assert (file.stat().st_mode & 0o777, file.read_text()[:5]) == (0o600, "time,")


def test_a_pipe_is_written_into_and_a_folder_is_refused(pmcal, admin):
    admin.station()
    os.mkfifo("pipe.csv")
    with os.fdopen(os.open("pipe.csv", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        pmcal("export --station puli pipe.csv")
        assert pipe.read().startswith(b"time,")
    Path("folder.csv").mkdir()
    assert "is a folder" in pmcal("export --station puli folder.csv", 2)


@pytest.mark.parametrize("file", ["out.csv", "out.parquet", "out.arrow", "-"])
def test_an_export_without_rows_says_so(pmcal, admin, file):
    admin.station()
    ok(admin.put("/v1/sensors/roof", json={"station": "puli"}))
    line = f"export --station puli {file}"
    assert "no rows, as nothing is stored for it." in pmcal(line, errors=True)
    ok(admin.post("/v1/readings", json={"sensor": "roof", "pm2_5": 12}))
    assert "no rows" not in pmcal(line, errors=True)
    assert "in that period" in pmcal(f"{line} --to 2020-01-01", errors=True)
    assert "no rows" in pmcal(f"events --action model.activated --save {file}", errors=True)
