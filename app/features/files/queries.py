"""The layouts that users have saved."""

from typing import Any

from sqlalchemy import JSON, Column, Connection, Table, func, select
from sqlalchemy.dialects.postgresql import insert

from app.database.base import Identifier, metadata

layouts = Table(
    "layouts",
    metadata,
    Column("name", Identifier, primary_key=True),
    Column("definition", JSON, nullable=False),
)


def definitions(db: Connection) -> list[dict[str, Any]]:
    return list(db.exec_driver_sql("SELECT definition FROM layouts ORDER BY name").scalars())


def count(db: Connection) -> int:
    return db.execute(select(func.count()).select_from(layouts)).scalar_one()


def save(db: Connection, name: str, definition: dict[str, Any]) -> None:
    query = insert(layouts).values(name=name, definition=definition)
    db.execute(
        query.on_conflict_do_update(index_elements=["name"], set_={"definition": definition})
    )


def remove(db: Connection, name: str) -> bool:
    return db.execute(layouts.delete().where(layouts.c.name == name)).rowcount > 0
