"""An import's files, kept until its job ends, since the worker may be on another machine."""

from collections.abc import Iterator

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    ForeignKey,
    Integer,
    LargeBinary,
    Table,
    select,
)

from app.db.tables import metadata

import_files = Table(
    "import_files",
    metadata,
    Column("job", BigInteger, ForeignKey("jobs.id"), primary_key=True),
    Column("file", Integer, primary_key=True),
    Column("block", Integer, primary_key=True),
    Column("bytes", LargeBinary, nullable=False),
)

# A job ends in many ways, and a trigger misses none.
DDL = [
    "ALTER TABLE import_files ALTER bytes SET STORAGE EXTERNAL",
    """CREATE FUNCTION drop_import_files() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM import_files WHERE job = NEW.id;
    RETURN NULL;
END $$""",
    """CREATE TRIGGER drop_import_files AFTER UPDATE OF finished_at ON jobs FOR EACH ROW
WHEN (NEW.finished_at IS NOT NULL) EXECUTE FUNCTION drop_import_files()""",
]


def add(db: Connection, job: int, file: int, blocks: Iterator[bytes]) -> None:
    for block, data in enumerate(blocks):
        db.execute(import_files.insert(), {"job": job, "file": file, "block": block, "bytes": data})


def blocks(db: Connection, job: int, file: int) -> Iterator[bytes]:
    query = select(import_files.c.bytes).where(
        import_files.c.job == job, import_files.c.file == file
    )
    block = 0
    while (data := db.scalar(query.where(import_files.c.block == block))) is not None:
        yield data
        block += 1
