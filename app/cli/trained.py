"""What `train`, `retrain` and `models` say about a version."""

from typing import Any

from app.cli import output
from app.client.api import Api
from app.client.replies import VersionReply


def summary(version: VersionReply, held_back: str = "") -> str:
    """The version's state and held-out scores. `held_back` is why it was not activated."""
    state, scores = "active" if version["active"] else "not active", version["scores"]
    lines = [f"Version {version['version']} ({version['method']}) is {state}. {held_back}".rstrip()]
    if (after := scores["held_out"]) and (before := scores["raw"]):
        if "RMSE" not in held_back:
            lines.append(
                f"RMSE on {after['rows']:,} later pairs that the fit did not see:"
                f" {before['rmse']:.2f} µg/m³ before calibration, {after['rmse']:.2f} after."
            )
        lines.append(f"Bias: {before['bias']:+z.2f} µg/m³ before, {after['bias']:+z.2f} after.")
        if before["r2"] is not None and after["r2"] is not None:
            lines.append(f"R²: {before['r2']:z.2f} before, {after['r2']:z.2f} after.")
    if len(units := scores["units"]) > 1:
        each = (f"{unit or 'unnamed'} {own['rmse']:.2f}" for unit, own in units.items())
        lines.append(f"Error by sensor: {', '.join(each)}")
    if unseen := scores["unseen_monitors"]:
        lines.append(f"Error at monitors that the fit did not see: {unseen['rmse']:.2f} µg/m³.")
    lines.append(f"Its inputs: {', '.join(version['inputs'])}")
    return "\n".join(lines)


def show(client: Api, station: str, result: dict[str, Any], json: bool) -> None:
    """Print the version that a training's job made, and every warning."""
    version = client.version(station, result["model_version"])
    held_back = "" if result["activated"] else result["reason"]
    output.report(result | {"model": version}, summary(version, held_back), json)
    output.warn(result["warnings"])
    if not result["activated"]:
        output.note(f"To use it all the same: pmcal activate {station} {version['version']}")
