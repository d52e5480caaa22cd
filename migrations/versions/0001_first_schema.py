"""The first schema."""

import sqlalchemy as sa
from alembic import op
from procrastinate.schema import SchemaManager
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.get_bind().connection.driver_connection.execute(SchemaManager.get_schema())
    _tables()
    _triggers()
    _dashboard_view()


def _tables() -> None:
    op.create_table(
        "events",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("station", sa.Text(collation="C"), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="events_pkey"),
    )
    op.create_index("events_station_id_idx", "events", ["station", "id"])
    op.create_table(
        "late_writes",
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("sensor", sa.Integer(), nullable=False),
        prefixes=["UNLOGGED"],
    )
    op.create_table(
        "layouts",
        sa.Column("name", sa.Text(collation="C"), nullable=False),
        sa.Column("definition", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="layouts_pkey"),
    )
    op.create_table(
        "readings",
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("pm1", sa.Double(), nullable=True),
        sa.Column("pm2_5", sa.Double(), nullable=True),
        sa.Column("pm10", sa.Double(), nullable=True),
        sa.Column("pm1_cf1", sa.Double(), nullable=True),
        sa.Column("pm2_5_cf1", sa.Double(), nullable=True),
        sa.Column("pm10_cf1", sa.Double(), nullable=True),
        sa.Column("pm1_atm", sa.Double(), nullable=True),
        sa.Column("pm2_5_atm", sa.Double(), nullable=True),
        sa.Column("pm10_atm", sa.Double(), nullable=True),
        sa.Column("n0_3", sa.Double(), nullable=True),
        sa.Column("n0_5", sa.Double(), nullable=True),
        sa.Column("n1_0", sa.Double(), nullable=True),
        sa.Column("n2_5", sa.Double(), nullable=True),
        sa.Column("n5_0", sa.Double(), nullable=True),
        sa.Column("n10_0", sa.Double(), nullable=True),
        sa.Column("temperature", sa.Double(), nullable=True),
        sa.Column("humidity", sa.Double(), nullable=True),
        sa.Column("pressure", sa.Double(), nullable=True),
        sa.Column("pm2_5_a", sa.Double(), nullable=True),
        sa.Column("pm2_5_b", sa.Double(), nullable=True),
        sa.Column("live_laser", sa.Double(), nullable=True),
        sa.Column("sensor", sa.Integer(), nullable=False),
        sa.Column("station", sa.Integer(), nullable=True),
        sa.Column("value", sa.Integer(), nullable=True),
        sa.Column("low", sa.Integer(), nullable=True),
        sa.Column("high", sa.Integer(), nullable=True),
        sa.Column("flags", sa.SmallInteger(), nullable=False),
        sa.Column("version", sa.SmallInteger(), nullable=True),
        sa.Column("first_version", sa.SmallInteger(), nullable=True),
        sa.PrimaryKeyConstraint("sensor", "time", name="readings_pkey"),
        postgresql_partition_by="RANGE (time)",
    )
    op.create_table(
        "recent_tallies",
        sa.Column("sensor", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("since", sa.Double(), nullable=False),
        sa.Column("until", sa.Double(), nullable=False),
        sa.Column("sent", sa.Double(), nullable=True),
        sa.Column("first", sa.Double(), nullable=True),
        sa.Column("last", sa.Double(), nullable=True),
        sa.Column("quarters", sa.Double(), nullable=True),
        sa.Column("value_sum", sa.Double(), nullable=True),
        sa.Column("value_count", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("sensor", "since", "until", name="recent_tallies_pkey"),
        prefixes=["UNLOGGED"],
    )
    op.create_table(
        "rejections",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("fingerprint", sa.LargeBinary(), nullable=False),
        sa.Column("station", sa.Text(collation="C"), nullable=True),
        sa.Column("sensor", sa.Text(collation="C"), nullable=True),
        sa.Column("route", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("line", sa.Text(), nullable=True),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.Column("first_seen", sa.DateTime(timezone=True), nullable=False),
        sa.Column("last_seen", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("fingerprint", name="rejections_pkey"),
    )
    op.create_index("rejections_station_id_idx", "rejections", ["station", "id"])
    op.create_table(
        "revision",
        sa.Column("number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("number", name="revision_pkey"),
    )
    op.create_table(
        "stations",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("number", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("timezone", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("latitude", sa.Double(), nullable=True),
        sa.Column("longitude", sa.Double(), nullable=True),
        sa.Column("channel_map", sa.JSON(), nullable=False),
        sa.Column("active_version", sa.Integer(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("retired_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("id", name="stations_pkey"),
        sa.UniqueConstraint("number", name="stations_number_key"),
    )
    op.create_table(
        "datasets",
        sa.Column("id", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("station", sa.Text(collation="C"), nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("report", sa.JSON(), nullable=False),
        sa.Column("files", sa.JSON(), nullable=False),
        sa.Column("pairs", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["station"], ["stations.id"], name="datasets_station_fkey"),
        sa.PrimaryKeyConstraint("id", name="datasets_pkey"),
        sa.UniqueConstraint("station", "digest", name="datasets_station_digest_key"),
    )
    op.create_table(
        "health",
        sa.Column("station", sa.Text(collation="C"), nullable=False),
        sa.Column("report", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["station"], ["stations.id"], name="health_station_fkey"),
        sa.PrimaryKeyConstraint("station", name="health_pkey"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("station", sa.Text(collation="C"), nullable=True),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("request", sa.JSON(), nullable=False),
        sa.Column("fingerprint", sa.LargeBinary(), nullable=False),
        sa.Column("lock", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("progress", sa.Double(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("checkpoint", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("result", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["station"], ["stations.id"], name="jobs_station_fkey"),
        sa.PrimaryKeyConstraint("id", name="jobs_pkey"),
    )
    op.create_index(
        "jobs_fingerprint_idx",
        "jobs",
        ["fingerprint"],
        unique=True,
        postgresql_where=sa.text("finished_at IS NULL"),
    )
    op.create_index("jobs_station_id_idx", "jobs", ["station", "id"])
    op.create_table(
        "keys",
        sa.Column("id", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("station", sa.Text(collation="C"), nullable=True),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("revoked_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["station"], ["stations.id"], name="keys_station_fkey"),
        sa.PrimaryKeyConstraint("id", name="keys_pkey"),
        sa.UniqueConstraint("digest", name="keys_digest_key"),
    )
    op.create_table(
        "model_versions",
        sa.Column("station", sa.Text(collation="C"), nullable=False),
        sa.Column("version", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("params", sa.JSON(), nullable=False),
        sa.Column("seed", sa.BigInteger(), nullable=False),
        sa.Column("datasets", postgresql.ARRAY(sa.Integer()), nullable=False),
        sa.Column("first_pair", sa.DateTime(timezone=True), nullable=True),
        sa.Column("last_pair", sa.DateTime(timezone=True), nullable=True),
        sa.Column("code_version", sa.Text(), nullable=False),
        sa.Column("inputs", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("scores", sa.JSON(), nullable=False),
        sa.Column("artifact", sa.JSON(), nullable=False),
        sa.Column("report", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["station"], ["stations.id"], name="model_versions_station_fkey"),
        sa.PrimaryKeyConstraint("station", "version", name="model_versions_pkey"),
    )
    op.create_table(
        "reference",
        sa.Column("station", sa.Integer(), nullable=False),
        sa.Column("daily", sa.Boolean(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["station"], ["stations.number"], name="reference_station_fkey"),
        sa.PrimaryKeyConstraint("station", "daily", "time", name="reference_pkey"),
    )
    op.create_table(
        "schedules",
        sa.Column("station", sa.Text(collation="C"), nullable=False),
        sa.Column("every", sa.Text(), nullable=False),
        sa.Column("delay_hours", sa.Integer(), nullable=False),
        sa.Column("months", sa.Integer(), nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("params", sa.JSON(), nullable=False),
        sa.Column("clock_shift", sa.Double(), nullable=True),
        sa.Column("period", sa.Date(), nullable=False),
        sa.Column("retry_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["station"], ["stations.id"], name="schedules_station_fkey"),
        sa.PrimaryKeyConstraint("station", name="schedules_pkey"),
    )
    op.create_table(
        "sensors",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("number", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("station", sa.Text(collation="C"), nullable=True),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("latitude", sa.Double(), nullable=True),
        sa.Column("longitude", sa.Double(), nullable=True),
        sa.Column("place", sa.Text(collation="C"), nullable=True),
        sa.Column("channel_map", sa.JSON(), nullable=False),
        sa.Column("laser_off", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("retired_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["station"], ["stations.id"], name="sensors_station_fkey"),
        sa.PrimaryKeyConstraint("id", name="sensors_pkey"),
        sa.UniqueConstraint("number", name="sensors_number_key"),
    )
    op.create_index("sensors_station_idx", "sensors", ["station"])
    op.create_table(
        "collocations",
        sa.Column("id", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("station", sa.Text(collation="C"), nullable=False),
        sa.Column("sensor", sa.Text(collation="C"), nullable=False),
        sa.Column("start", sa.DateTime(timezone=True), nullable=True),
        sa.Column("end", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["sensor"], ["sensors.id"], name="collocations_sensor_fkey"),
        sa.ForeignKeyConstraint(["station"], ["stations.id"], name="collocations_station_fkey"),
        sa.PrimaryKeyConstraint("id", name="collocations_pkey"),
    )
    op.create_index("collocations_station_idx", "collocations", ["station"])
    op.create_table(
        "console_sessions",
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["key"], ["keys.id"], name="console_sessions_key_fkey"),
        sa.PrimaryKeyConstraint("digest", name="console_sessions_pkey"),
    )
    op.create_table(
        "import_files",
        sa.Column("job", sa.BigInteger(), nullable=False),
        sa.Column("file", sa.Integer(), nullable=False),
        sa.Column("block", sa.Integer(), nullable=False),
        sa.Column("bytes", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["job"], ["jobs.id"], name="import_files_job_fkey"),
        sa.PrimaryKeyConstraint("job", "file", "block", name="import_files_pkey"),
    )
    op.create_table(
        "invalid_periods",
        sa.Column("id", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("sensor", sa.Text(collation="C"), nullable=False),
        sa.Column("since", sa.DateTime(timezone=True), nullable=False),
        sa.Column("until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["sensor"], ["sensors.id"], name="invalid_periods_sensor_fkey"),
        sa.PrimaryKeyConstraint("id", name="invalid_periods_pkey"),
    )
    op.create_index("invalid_periods_sensor_idx", "invalid_periods", ["sensor"])
    op.create_table(
        "memberships",
        sa.Column("station", sa.Text(collation="C"), nullable=False),
        sa.Column("sensor", sa.Text(collation="C"), nullable=False),
        sa.ForeignKeyConstraint(["sensor"], ["sensors.id"], name="memberships_sensor_fkey"),
        sa.ForeignKeyConstraint(["station"], ["stations.id"], name="memberships_station_fkey"),
        sa.PrimaryKeyConstraint("station", "sensor", name="memberships_pkey"),
    )
    op.create_table(
        "recalibration_journal",
        sa.Column("job", sa.BigInteger(), nullable=False),
        sa.Column("start", sa.Double(), nullable=False),
        sa.Column("end", sa.Double(), nullable=False),
        sa.Column("sensors", postgresql.ARRAY(sa.Integer()), nullable=False),
        sa.Column("rows", sa.Integer(), nullable=False),
        sa.Column("replaced", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["job"], ["jobs.id"], name="recalibration_journal_job_fkey"),
        sa.PrimaryKeyConstraint("job", "start", name="recalibration_journal_pkey"),
    )
    op.create_table(
        "stays",
        sa.Column("place", sa.Text(collation="C"), nullable=False),
        sa.Column("since", sa.DateTime(timezone=True), nullable=False),
        sa.Column("until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("sensor", sa.Text(collation="C"), nullable=False),
        sa.Column("station", sa.Text(collation="C"), nullable=True),
        sa.ForeignKeyConstraint(["sensor"], ["sensors.id"], name="stays_sensor_fkey"),
        sa.ForeignKeyConstraint(["station"], ["stations.id"], name="stays_station_fkey"),
        sa.PrimaryKeyConstraint("place", "since", name="stays_pkey"),
    )
    op.create_index("stays_sensor_idx", "stays", ["sensor"])
    op.execute("INSERT INTO revision VALUES (1)")
    op.execute("ALTER TABLE import_files ALTER bytes SET STORAGE EXTERNAL")


def _triggers() -> None:
    op.execute("""
        CREATE FUNCTION drop_import_files() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            DELETE FROM import_files WHERE job = new.id;
            RETURN NULL;
        END $$
    """)
    op.execute("""
        CREATE TRIGGER drop_import_files AFTER UPDATE OF finished_at ON jobs FOR EACH ROW
        WHEN (new.finished_at IS NOT NULL) EXECUTE FUNCTION drop_import_files()
    """)
    op.execute("""
        CREATE FUNCTION note_membership() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO memberships VALUES (new.station, new.id) ON CONFLICT DO NOTHING;
            RETURN NULL;
        END $$
    """)
    op.execute("""
        CREATE TRIGGER note_membership AFTER INSERT OR UPDATE OF station ON sensors FOR EACH ROW
        WHEN (new.station IS NOT NULL) EXECUTE FUNCTION note_membership()
    """)
    op.execute("""
        CREATE FUNCTION note_late_write() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO late_writes
            VALUES (coalesce(new.time, old.time), coalesce(new.sensor, old.sensor));
            RETURN NULL;
        END $$
    """)
    op.execute("""
        CREATE TRIGGER late_new_row AFTER INSERT OR UPDATE ON readings FOR EACH ROW WHEN (
            new.time > statement_timestamp() - interval '38 hours'
            AND new.time < date_bin('15 minutes', clock_timestamp(), '2000-01-01T00:00Z')
        ) EXECUTE FUNCTION note_late_write()
    """)
    op.execute("""
        CREATE TRIGGER late_old_row AFTER DELETE ON readings FOR EACH ROW WHEN (
            old.time > statement_timestamp() - interval '38 hours'
            AND old.time < date_bin('15 minutes', clock_timestamp(), '2000-01-01T00:00Z')
        ) EXECUTE FUNCTION note_late_write()
    """)


def _dashboard_view() -> None:
    """Its columns are public: add to them, never change them.

    Values in invalid periods are NULL, so a mean in SQL leaves them out as one from the API does.
    """
    op.execute("""
        CREATE VIEW calibrated_readings AS SELECT
            r.time, sensors.id AS sensor, stations.id AS station, stays.place,
            r.pm1, r.pm2_5, r.pm10,
            r.pm1_cf1, r.pm2_5_cf1, r.pm10_cf1,
            r.pm1_atm, r.pm2_5_atm, r.pm10_atm,
            r.n0_3, r.n0_5, r.n1_0, r.n2_5, r.n5_0, r.n10_0,
            r.temperature, r.humidity, r.pressure,
            r.pm2_5_a, r.pm2_5_b, r.live_laser,
            CASE WHEN (r.time <@ marks.times) IS NOT TRUE
                THEN r.value / 100::float8 END AS pm2_5_calibrated,
            CASE WHEN (r.time <@ marks.times) IS NOT TRUE
                THEN r.low / 100::float8 END AS pm2_5_calibrated_low,
            CASE WHEN (r.time <@ marks.times) IS NOT TRUE
                THEN r.high / 100::float8 END AS pm2_5_calibrated_high,
            r.version AS model_version,
            concat_ws(
                ';',
                CASE WHEN r.flags & 1 > 0 THEN 'no_model' END,
                CASE WHEN r.flags & 2 > 0 THEN 'missing_input' END,
                CASE WHEN r.flags & 4 > 0 THEN 'lasers_disagree' END,
                CASE WHEN r.flags & 8 > 0 THEN 'fallback' END,
                CASE WHEN r.flags & 16 > 0 THEN 'extrapolated' END,
                CASE WHEN r.flags & 32 > 0 THEN 'saturated' END,
                CASE WHEN r.flags & 64 > 0 THEN 'unit_unknown' END
            ) AS flags,
            r.first_version AS first_model_version,
            CASE WHEN r.time <@ marks.times THEN (
                SELECT reason FROM invalid_periods
                WHERE sensor = sensors.id AND r.time <@ tstzrange(since, until)
                ORDER BY since, id LIMIT 1
            ) END AS invalid
        FROM readings AS r
        JOIN sensors ON sensors.number = r.sensor
        LEFT JOIN stations ON stations.number = r.station
        LEFT JOIN stays ON stays.sensor = sensors.id
            AND r.time >= stays.since AND r.time < coalesce(stays.until, 'infinity')
        LEFT JOIN (
            SELECT sensor, range_agg(tstzrange(since, until)) AS times
            FROM invalid_periods GROUP BY sensor
        ) AS marks ON marks.sensor = sensors.id
    """)
