"""A dataset's preliminary analysis."""

from app.calibration.analysis import Analysis, analyse
from app.services import datasets
from app.services.access import Caller


def of_dataset(caller: Caller, dataset: int) -> Analysis:
    return analyse(datasets.pairs(caller, dataset))
