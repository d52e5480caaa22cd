import sys
import threading

import pytest
import uvicorn

from app.cli import discovery
from app.cli.main import main
from tests.client import run_jobs
from tests.processes.service import free_port, until


@pytest.fixture(scope="module")
def url(site):
    port = free_port()
    server = uvicorn.Server(uvicorn.Config(site, port=port, lifespan="off", log_config=None))
    thread = threading.Thread(target=server.run)
    thread.start()
    until(lambda: server.started)
    yield f"http://127.0.0.1:{port}"
    server.should_exit = True
    thread.join()


@pytest.fixture
def worker(database):
    done = threading.Event()

    def work():
        while not done.wait(0.02):
            run_jobs()

    thread = threading.Thread(target=work)
    thread.start()
    yield
    done.set()
    thread.join()


@pytest.fixture
def pmcal(admin, url, worker, tmp_path, monkeypatch, capsys):
    """Runs a command line on the server's own machine, and returns what it printed."""
    for name in ("PMCAL_URL", "PMCAL_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    (key_file := tmp_path / "key").write_text(admin.key)

    def run(line, code=0):
        monkeypatch.setattr(sys, "argv", ["pmcal", *line.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == code, printed
        return printed.err if code else printed.out

    with discovery.announced(url, key_file):
        yield run
