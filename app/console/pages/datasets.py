from fastapi import APIRouter, Response

from app.console.rendering import download
from app.console.visit import Number, Visitor
from app.formats.writer import Format, encode, readings_frame
from app.services import datasets, stations

router = APIRouter()


@router.get("/datasets/{dataset}")
def show_dataset(visit: Visitor, dataset: Number) -> Response:
    found = datasets.get(visit.caller, dataset)
    return visit.page(
        "dataset.html",
        dataset=found,
        pairs=datasets.pairs(visit.caller, dataset),
        station=stations.get(visit.caller, found.station),
    )


@router.get("/datasets/{dataset}/rows")
def download_rows(visit: Visitor, dataset: Number) -> Response:
    pairs = datasets.pairs(visit.caller, dataset)
    table = encode(readings_frame(pairs.readings, pairs.reference), Format.CSV)
    return download(Response(table, media_type=Format.CSV), f"dataset-{dataset}.csv")


@router.post("/datasets/{dataset}/delete")
def delete_dataset(visit: Visitor, dataset: Number) -> Response:
    station = datasets.get(visit.caller, dataset).station
    datasets.delete(visit.caller, dataset)
    return visit.go(f"/stations/{station}", f"Dataset {dataset} is deleted.")
