"""The last stamp of a sensor that lay ahead, which tells a fast clock from a garbled time."""

from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.execute("ALTER TABLE fast_clocks ADD stamp double precision")
