"""From release 0.1.0 to 0.2.0."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_CHANNELS = (
    "pm1", "pm2_5", "pm10", "pm1_cf1", "pm2_5_cf1", "pm10_cf1", "pm1_atm", "pm2_5_atm", "pm10_atm",
    "pm2_5_a", "pm2_5_b", "n0_3", "n0_5", "n1_0", "n2_5", "n5_0", "n10_0",
    "temperature", "humidity", "pressure",
)  # fmt: skip
_QUARTERS_TO_2200 = 8_064_576
_KNOWN = (
    "station_numbers int[], station_revisions int[], sensor_numbers int[], sensor_revisions int[]"
)


def upgrade() -> None:
    _sensor_histories()
    _hourly_sums()
    _health()
    _kept_readings()
    _import_journal()
    _revisions()
    _training()
    _reference_feeds()
    _sources()
    op.execute("ALTER TABLE stations ADD index text NOT NULL DEFAULT 'us'")


def _sensor_histories() -> None:
    """Aliases, rebuilds, and dated assignments in place of memberships and stays."""
    op.execute("""
        ALTER TABLE sensors
            ADD station_since timestamptz,
            ADD aliases text[] NOT NULL DEFAULT '{}',
            ADD rebuilds timestamptz[] NOT NULL DEFAULT '{}',
            ADD correct_from timestamptz;
        CREATE INDEX ON sensors USING gin (aliases);
        CREATE TABLE assignments (
            sensor text COLLATE "C" REFERENCES sensors (id),
            since timestamptz,
            until timestamptz,
            station text COLLATE "C" REFERENCES stations (id),
            place text COLLATE "C",
            PRIMARY KEY (sensor, since)
        );
        CREATE INDEX ON assignments (station);
        CREATE INDEX ON assignments (place);
    """)
    _find_changes()
    _date_moves()
    _fill_assignments()
    _dashboard_view()
    op.execute("DROP FUNCTION note_membership CASCADE")
    op.execute("DROP TABLE memberships, stays, moved, changes, probes, moves")
    op.execute("""
        CREATE FUNCTION assign_new_sensor() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO assignments (sensor, since, station) VALUES (new.id, 'epoch', new.station);
            RETURN NULL;
        END $$
    """)
    op.execute("""
        CREATE TRIGGER assign_new_sensor AFTER INSERT ON sensors FOR EACH ROW
        EXECUTE FUNCTION assign_new_sensor()
    """)


def _nearest(after: str, before: str) -> str:
    """The readings of the sensor `number` on either side of the time `at`, within these bounds."""
    found = "SELECT time, station FROM readings WHERE sensor = number"
    return f"""LATERAL (
        ({found} AND time < at AND time > {after} ORDER BY time DESC LIMIT 1) UNION ALL
        ({found} AND time >= at AND time < {before} ORDER BY time LIMIT 1)
    ) AS nearest"""


def _find_changes() -> None:
    """Fill `probes` with readings that include the two on either side of each change of station.

    Nothing is scanned. Only sensors that have moved are looked up in the index: at both ends, at
    even steps between, around each recorded change, and then by halving.
    """
    op.execute("""
        CREATE TEMP TABLE moved AS SELECT id, number, station FROM sensors WHERE id IN (
            SELECT sensor FROM memberships JOIN sensors ON id = sensor
            WHERE memberships.station IS DISTINCT FROM sensors.station
        )
    """)
    # A list of sensors, or the console's form, names the station even where it does not change.
    op.execute("""
        CREATE TEMP TABLE changes AS SELECT number, station, time FROM (
            SELECT number, events.station, time,
                lag(events.station) OVER (PARTITION BY number ORDER BY events.id) AS before
            FROM events JOIN moved ON moved.id = details ->> 'sensor'
            WHERE action IN ('sensor.registered', 'sensor.changed')
        ) AS saved WHERE station IS DISTINCT FROM before OR station IS NULL
    """)
    op.execute(f"""
        CREATE TEMP TABLE probes AS WITH ends AS MATERIALIZED (
            SELECT number, (SELECT min(time) FROM readings WHERE sensor = number) AS first,
                (SELECT max(time) FROM readings WHERE sensor = number) AS last FROM moved
        )
        SELECT DISTINCT number, nearest.* FROM (
            SELECT number, first + (last - first) * step / 8 AS at
            FROM ends, generate_series(0, 8) AS step
            UNION SELECT number, last FROM ends UNION SELECT number, time FROM changes
        ) AS wanted, {_nearest("'-infinity'", "'infinity'")}
    """)
    halve = sa.text(f"""
        INSERT INTO probes SELECT number, nearest.* FROM (
            SELECT number, time AS early, lead(time) OVER own AS late,
                time + (lead(time) OVER own - time) / 2 AS at,
                station IS DISTINCT FROM lead(station) OVER own AS differ
            FROM probes WINDOW own AS (PARTITION BY number ORDER BY time) OFFSET 0
        ) AS gaps, {_nearest("early", "late")} WHERE differ AND nearest.time > early
    """)
    op.execute("SET LOCAL jit = off")
    while op.get_bind().execute(halve).rowcount:
        pass
    for table in ("probes", "changes"):
        op.execute(f"CREATE INDEX ON {table} (number, time)")
        op.execute(f"ANALYZE {table}")


def _date_moves() -> None:
    """Fill `moves` with when each sensor came to each station.

    A move is dated by its record, if that lies between the two stations' readings, and otherwise
    just after the earlier one's last. Readings without a station count as the next station's.
    """
    op.execute("""
        CREATE TEMP TABLE moves AS WITH seen AS (
            SELECT probes.number, time, id AS station
            FROM probes JOIN stations ON stations.number = probes.station
            UNION ALL SELECT number, 'infinity', station FROM sensors
        ), steps AS (
            SELECT *, lag(time) OVER own AS last, lag(station) OVER own AS before
            FROM seen WINDOW own AS (PARTITION BY number ORDER BY time)
        )
        SELECT id AS sensor, steps.station, CASE WHEN last IS NULL THEN 'epoch' ELSE coalesce(
            (
                SELECT max(time) FROM changes WHERE number = steps.number
                AND station IS NOT DISTINCT FROM steps.station AND time > last AND NOT EXISTS (
                    SELECT FROM probes WHERE number = steps.number
                    AND probes.time > last AND probes.time < changes.time
                )
            ),
            last + interval '1 microsecond'
        ) END AS since
        FROM steps JOIN sensors USING (number)
        WHERE last IS NULL OR steps.station IS DISTINCT FROM before
    """)
    op.execute("CREATE INDEX ON moves (sensor, since)")
    op.execute("""
        UPDATE sensors SET station_since = since
        FROM (SELECT sensor, max(since) AS since FROM moves GROUP BY sensor) AS latest
        WHERE sensor = id AND since > 'epoch'
    """)


def _fill_assignments() -> None:
    op.execute("""
        INSERT INTO assignments (sensor, since, until, station, place)
        SELECT sensor, at, lead(at) OVER (PARTITION BY sensor ORDER BY at),
            (
                SELECT station FROM moves WHERE sensor = edges.sensor AND since <= at
                ORDER BY since DESC LIMIT 1
            ),
            (
                SELECT place FROM stays
                WHERE sensor = edges.sensor AND at <@ tstzrange(since, until)
            )
        FROM (
            SELECT sensor, since AS at FROM moves UNION SELECT sensor, since FROM stays
            UNION SELECT sensor, until FROM stays WHERE until IS NOT NULL
        ) AS edges
    """)


def _dashboard_view() -> None:
    """Its columns are public: add to them, never change them.

    Values in invalid periods are NULL, so a mean in SQL leaves them out as one from the API does.
    """
    op.execute("""
        CREATE OR REPLACE VIEW calibrated_readings AS SELECT
            r.time, sensors.id AS sensor,
            coalesce(stations.id, held.station) AS station, held.place,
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
        LEFT JOIN assignments AS held ON held.sensor = sensors.id
            AND r.time >= held.since AND r.time < coalesce(held.until, 'infinity')
        LEFT JOIN (
            SELECT sensor, range_agg(tstzrange(since, until)) AS times
            FROM invalid_periods GROUP BY sensor
        ) AS marks ON marks.sensor = sensors.id
    """)


def _hourly_sums() -> None:
    """Hourly and daily sums, in place of the cache of recent ones."""

    def sums_and_counts(*names: str) -> str:
        return ", ".join(f"{name}_sum float8, {name}_count integer" for name in names)

    op.execute(f"""
        DROP FUNCTION note_late_write CASCADE;  -- and its two triggers
        DROP TABLE recent_tallies, late_writes;
        CREATE TABLE hourly_sums (
            since float8,
            until float8 NOT NULL,
            sensor integer,
            sealed boolean NOT NULL DEFAULT false,
            sent integer,
            first float8,
            last float8,
            quarters integer,
            {sums_and_counts("value", "low", "high")},
            flags integer,
            lowest_version integer,
            highest_version integer,
            shared_flags integer,
            revised integer,
            {sums_and_counts(*_CHANNELS)},
            PRIMARY KEY (sensor, since)
        );
        CREATE TABLE raw_days (
            sensor integer,
            day integer,
            hours integer NOT NULL,
            pm2_5 float8 NOT NULL,
            PRIMARY KEY (sensor, day)
        );
        CREATE TABLE summed_zones (sensor integer PRIMARY KEY, timezone text NOT NULL);
        CREATE TABLE stale_sums (
            sensors integer[] NOT NULL,
            since integer[] NOT NULL,
            until integer[] NOT NULL
        );
    """)
    # Compressing a long note would cost its writer more than it saves.
    for array in ("sensors", "since", "until"):
        op.execute(f"ALTER TABLE stale_sums ALTER {array} SET STORAGE EXTERNAL")
    # All of every sensor's time is stale, so the worker fills the sums while the service runs.
    op.execute(f"""
        INSERT INTO stale_sums
        SELECT array_agg(number), array_agg(0), array_agg({_QUARTERS_TO_2200}) FROM sensors
        HAVING count(*) > 0
    """)


def _health() -> None:
    """Each sensor's report, and what the check `neighbours` remembers."""
    op.execute("""
        DELETE FROM health;  -- the workers examine every station anew
        CREATE TABLE sensor_health (
            sensor text COLLATE "C" PRIMARY KEY REFERENCES sensors (id),
            station text COLLATE "C" NOT NULL,
            model_version integer,
            checked_at timestamptz NOT NULL,
            report json NOT NULL,
            verdict text NOT NULL
        );
        CREATE TABLE level_shifts (
            sensor text COLLATE "C" REFERENCES sensors (id),
            since timestamptz,
            until timestamptz,
            step float8 NOT NULL,
            usual json NOT NULL,
            PRIMARY KEY (sensor, since)
        );
        CREATE TABLE level_starts (
            sensor text COLLATE "C" REFERENCES sensors (id),
            since timestamptz,
            accepted boolean NOT NULL,
            PRIMARY KEY (sensor, since)
        );
    """)
    # A thousandth of a degree is about 100 m.
    op.execute("""
        CREATE FUNCTION note_new_position() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO level_starts VALUES (NEW.id, now(), false) ON CONFLICT DO NOTHING;
            RETURN NULL;
        END $$
    """)
    op.execute("""
        CREATE TRIGGER new_position AFTER UPDATE OF latitude, longitude ON sensors FOR EACH ROW
        WHEN (abs(NEW.latitude - OLD.latitude) + abs(NEW.longitude - OLD.longitude) > 0.001)
        EXECUTE FUNCTION note_new_position()
    """)


def _kept_readings() -> None:
    """Rejected readings, and the sensors whose clocks run fast."""
    op.execute("""
        ALTER TABLE rejections ADD loss boolean;
        UPDATE rejections SET loss = status <> 'ignored';
        ALTER TABLE rejections ALTER loss SET NOT NULL;
        CREATE TABLE kept_readings (
            id bigint GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY,
            actor text NOT NULL,
            reach text COLLATE "C",
            route text NOT NULL,
            dialect text NOT NULL,
            arrived timestamptz NOT NULL,
            settled_time timestamptz,
            stored_as text COLLATE "C",
            station text COLLATE "C",
            sensor text COLLATE "C",
            fingerprint bytea NOT NULL,
            reason text NOT NULL,
            message text NOT NULL
        );
        CREATE INDEX ON kept_readings (actor, id);
        CREATE INDEX ON kept_readings (fingerprint);
        CREATE TABLE kept_totals (
            actor text,
            station text COLLATE "C",
            bytes bigint NOT NULL,
            dropped bigint NOT NULL,
            dropped_at timestamptz,
            PRIMARY KEY (actor, station)
        );
        CREATE TABLE fast_clocks (
            sensor text COLLATE "C" PRIMARY KEY,
            seconds float8 NOT NULL,
            seen_at timestamptz NOT NULL,
            stamp float8
        );
    """)


def _import_journal() -> None:
    """What each import added, so that it can be undone."""
    op.execute("""
        CREATE TABLE import_journal (
            id bigint GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY,
            job bigint NOT NULL REFERENCES jobs (id),
            sensor integer NOT NULL,
            earliest float8 NOT NULL,
            latest float8 NOT NULL,
            added bytea NOT NULL,
            noted_at timestamptz NOT NULL
        );
        CREATE INDEX ON import_journal (job, id);
        CREATE INDEX ON import_journal (sensor, latest);
        CREATE TABLE import_spared (
            entry bigint REFERENCES import_journal (id) ON DELETE CASCADE,
            earliest float8,
            latest float8,
            channels bigint,
            PRIMARY KEY (entry, earliest, latest, channels)
        );
    """)


def _revisions() -> None:
    """Revisions by station and sensor, and each key's count of new sensors."""
    op.execute("""
        DROP TABLE revision;
        ALTER TABLE stations ADD revision integer NOT NULL DEFAULT 0;
        ALTER TABLE sensors ADD revision integer NOT NULL DEFAULT 0;
        CREATE TABLE new_sensor_counts (
            actor text PRIMARY KEY,
            day date NOT NULL,
            sensors integer NOT NULL
        );
    """)
    # PostgreSQL has room for a few thousand locks, so stations share 256.
    op.execute("""
        CREATE FUNCTION revision_locks(stations int[]) RETURNS SETOF int LANGUAGE sql IMMUTABLE
        AS 'SELECT DISTINCT mod(number, 256) FROM unnest(stations) AS number ORDER BY 1'
    """)
    # The plan is made once, perhaps while the tables are small, and must stay one look-up a row.
    plan = "SET enable_seqscan = off SET plan_cache_mode = force_generic_plan"
    changed = """
        SELECT known.number FROM unnest({0}_numbers, {0}_revisions) AS known (number, revision)
        WHERE known.revision IS DISTINCT FROM
            (SELECT revision FROM {0}s AS stored WHERE stored.number = known.number)
    """.format
    stations, sensors = changed("station") + " AND known.number > 0", changed("sensor")
    op.execute(f"""
        CREATE FUNCTION outdated_revisions({_KNOWN}, OUT old_stations int[], OUT old_sensors int[])
        LANGUAGE plpgsql STABLE {plan} AS $$ BEGIN
            SELECT ARRAY({stations}), ARRAY({sensors}) INTO old_stations, old_sensors;
        END $$
    """)
    # Being volatile, it sees what was committed while it waited for the locks.
    op.execute(f"""
        CREATE FUNCTION hold_revisions({_KNOWN}) RETURNS boolean
        LANGUAGE plpgsql VOLATILE {plan} AS $$ BEGIN
            PERFORM pg_advisory_xact_lock_shared(5, lock)
            FROM revision_locks(station_numbers) AS lock;
            RETURN NOT EXISTS ({stations}) AND NOT EXISTS ({sensors});
        END $$
    """)


def _training() -> None:
    """What a version keeps of its training, and a schedule's answers to pairing's questions."""
    op.execute("""
        ALTER TABLE model_versions
            ADD warnings text[] NOT NULL DEFAULT '{}',
            ADD unit_changes json NOT NULL DEFAULT '[]',
            ADD held_out_values bytea;
        ALTER TABLE schedules
            ADD activate text NOT NULL DEFAULT 'if_better',
            ADD reference_mean text,
            ADD reference_scale text,
            ADD sensor_scale text,
            ADD pm10 text,
            ADD zeros text,
            ADD roles text,
            ADD reference_clock_shift float8,
            ADD sensor_clock_shifts json NOT NULL DEFAULT '{}';
    """)


def _reference_feeds() -> None:
    """Collocations at other stations' monitors, the monitor of a feed, and undoing its changes."""
    op.execute("""
        ALTER TABLE collocations ADD monitor text COLLATE "C" REFERENCES stations (id);
        UPDATE collocations SET monitor = station;
        ALTER TABLE collocations ALTER monitor SET NOT NULL;
        CREATE TABLE reference_monitors (
            station integer PRIMARY KEY REFERENCES stations (number),
            names json NOT NULL
        );
        CREATE TABLE reference_changes (
            id integer GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY,
            station text COLLATE "C" NOT NULL REFERENCES stations (id),
            actor text NOT NULL,
            files json NOT NULL,
            added integer NOT NULL,
            revised integer NOT NULL,
            withdrawn integer NOT NULL,
            monitors json NOT NULL,
            journal bytea NOT NULL,
            undone_at timestamptz,
            created_at timestamptz NOT NULL DEFAULT now()
        );
        CREATE INDEX ON reference_changes (station);
    """)


def _sources() -> None:
    """Sources, what they have given, what workers share in asking providers, and credit."""
    op.execute("""
        CREATE TABLE sources (
            name text COLLATE "C" PRIMARY KEY,
            kind text NOT NULL,
            station text COLLATE "C" NOT NULL REFERENCES stations,
            settings json NOT NULL,
            secrets json NOT NULL,
            created_at timestamptz NOT NULL,
            saved_at timestamptz NOT NULL,
            due_at timestamptz,
            listener text,
            memory json NOT NULL,
            reached timestamptz,
            revised_at timestamptz,
            succeeded_at timestamptz,
            newest timestamptz,
            failures integer NOT NULL,
            error text
        );
        CREATE TABLE source_values (
            source text COLLATE "C" REFERENCES sources ON DELETE CASCADE,
            time float8,
            value float8 NOT NULL,
            PRIMARY KEY (source, time)
        );
        CREATE TABLE provider_turns (kind text PRIMARY KEY, free_at timestamptz NOT NULL);
        CREATE UNLOGGED TABLE provider_files (
            path text PRIMARY KEY,
            content bytea NOT NULL,
            etag text,
            fetched_at timestamptz NOT NULL
        );
        CREATE TABLE credits (
            station text COLLATE "C",
            sensor text COLLATE "C",
            credit text,
            PRIMARY KEY (station, sensor, credit)
        );
    """)
