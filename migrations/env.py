"""Alembic's entry point. `app.db.schema` calls it with an open connection."""

from alembic import context

from app.db.schema import is_ours
from app.db.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    include_name=is_ours,
)
with context.begin_transaction():
    context.run_migrations()
