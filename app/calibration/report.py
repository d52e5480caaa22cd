"""What a model version says about itself."""

from pydantic import BaseModel, JsonValue

from app.calibration.channels import primary_channel
from app.calibration.evaluate import evaluate
from app.calibration.scores import Scores, score
from app.calibration.training import Trained


class Headline(BaseModel, frozen=True):
    """`held_out` and `raw` are the model and the bare sensor on hours later than the fit saw."""

    held_out: Scores | None = None
    raw: Scores | None = None
    training: Scores | None = None


class Report(BaseModel, frozen=True):
    scores: Headline = Headline()
    details: dict[str, JsonValue] = {}


def report(trained: Trained) -> Report:
    if trained.validation is None:
        return Report(details=trained.details)
    held_out, pairs = trained.validation.held_out, trained.pairs
    raw = held_out.readings.channel(primary_channel(pairs.readings.channels))
    scores = Headline(
        held_out=score(trained.validation.results.value, held_out.reference),
        raw=score(raw, held_out.reference),
        training=score(evaluate(trained.artifact, pairs.readings).value, pairs.reference),
    )
    return Report(scores=scores, details=trained.details)
