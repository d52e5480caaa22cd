"""The one reader: a file of any known format and layout, as readings."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from app.errors import Ambiguous, PmcalError
from app.formats import limits
from app.formats.archives import Content, files
from app.formats.assembly import NoSuchSite, assemble
from app.formats.header import find_header
from app.formats.layout import Layout
from app.formats.options import ReadOptions, choice
from app.formats.plan import make_plan
from app.formats.rows import RowParser
from app.formats.sheet import NoData
from app.formats.table import Table


def read(
    content: Content, name: str, options: ReadOptions, saved: Sequence[Layout] = ()
) -> list[Table]:
    """One table, or one for each file of a zip. `saved` are the users' own layouts."""
    tables: list[Table] = []
    refusals: list[PmcalError] = []
    with _naming(name):
        for member, data in files(content, name):
            room = limits.ROWS - sum(len(table.lines) for table in tables)
            try:
                with _naming(member if member != name else ""):
                    plan = make_plan(find_header(data, options, saved), options)
                    tables.append(assemble(member, RowParser(plan, options), room))
            except (NoData, Ambiguous) as refusal:
                refusals.append(refusal)
        # One day's file may not show whether the day comes first, where another's does.
        orders = {table.day_first for table in tables} - {None}
        undated = any(isinstance(r, Ambiguous) and r.option == "day_first" for r in refusals)
        if not (undated and len(orders) == 1 and options.day_first is None):
            return _together(tables, refusals)
    return read(content, name, options.model_copy(update={"day_first": orders.pop()}), saved)


def _together(tables: list[Table], refusals: list[PmcalError]) -> list[Table]:
    """A zip's files without readings are left out, with a note."""
    elsewhere = [refusal for refusal in refusals if isinstance(refusal, NoSuchSite)]
    for refusal in refusals:
        if isinstance(refusal, Ambiguous) and refusal not in elsewhere:
            raise refusal
    if not tables:
        raise (elsewhere or refusals)[0]
    sites = sorted({table.site for table in tables if table.site and table.reference is not None})
    if len(sites) > 1:
        raise choice("The zip has files of several monitors.", "site", sites)
    notes = [f"Left out {refusal}" for refusal in refusals if refusal not in elsewhere]
    return [replace(tables[0], notes=[*tables[0].notes, *notes]), *tables[1:]]


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except PmcalError as error:
        if name:
            error.args = (f"{name}: {error}",)
        raise
