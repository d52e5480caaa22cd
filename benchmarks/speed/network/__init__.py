"""Running a network: a regional training, backfills, MQTT, and a city's health and map."""

from benchmarks.speed.network import backfill, city, mqtt, regional

PARTS = {module.__name__.rpartition(".")[2]: module for module in (regional, backfill, mqtt, city)}


def run():
    for part in PARTS.values():
        part.run()
