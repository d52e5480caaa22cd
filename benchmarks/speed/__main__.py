import argparse
import os
import platform
import shutil
import sys

from benchmarks.speed import network, queries, requests, startup, storing, tables, upgrade, wide

SUITES = {
    module.__name__.rpartition(".")[2]: module
    for module in (requests, tables, storing, queries, startup, wide, network, upgrade)
}

parser = argparse.ArgumentParser(prog="make bench ARGS=...")
parser.add_argument("suites", nargs="*", help=f"Any of {', '.join(SUITES)}. The default is all.")
chosen = parser.parse_args().suites or list(SUITES)
if unknown := set(chosen) - set(SUITES):
    parser.error(f"there is no suite {unknown.pop()}")
if not shutil.which("wrk"):
    sys.exit("The benchmarks need wrk, which Debian and Homebrew have.")

print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
for name in chosen:
    print(f"\n{SUITES[name].__doc__.splitlines()[0]}", flush=True)
    SUITES[name].run()
