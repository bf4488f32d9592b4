"""The ledger's tables. Money is TEXT, since SQLite would turn it into floats."""

import sqlite3
from collections.abc import Sequence

APPLICATION_ID = 0x70796361  # "pyca"

# Script n takes a ledger from version n to n + 1. A released script is never edited.
MIGRATIONS = (
    """
    CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE books (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, side TEXT NOT NULL, symbol TEXT NOT NULL,
        in_coins INTEGER NOT NULL,
        granted TEXT NOT NULL, spent TEXT NOT NULL, budget TEXT NOT NULL, reserve TEXT NOT NULL,
        forgone TEXT NOT NULL, filled TEXT NOT NULL, gross TEXT NOT NULL, fees TEXT NOT NULL,
        base TEXT NOT NULL, quote TEXT NOT NULL, minimum TEXT NOT NULL,
        standing TEXT NOT NULL, schedule TEXT NOT NULL, slot_amount TEXT NOT NULL, reserve_given TEXT NOT NULL,
        begins_at INTEGER, last_slot INTEGER, next_slot REAL, step INTEGER NOT NULL, last_completed_at REAL,
        history_read INTEGER NOT NULL, orders_learned INTEGER NOT NULL,
        paused INTEGER NOT NULL, halted INTEGER NOT NULL, last_command TEXT NOT NULL,
        reason_kind TEXT NOT NULL, reason TEXT NOT NULL, pace_reason TEXT NOT NULL, owed_since REAL
    );
    CREATE TABLE names (name TEXT PRIMARY KEY, rule_id INTEGER NOT NULL REFERENCES books);
    CREATE TABLE grants (
        rule_id INTEGER NOT NULL REFERENCES books, slot INTEGER NOT NULL, time REAL NOT NULL,
        slots INTEGER NOT NULL, amount TEXT NOT NULL, pace TEXT NOT NULL, forgone TEXT NOT NULL,
        reserve TEXT NOT NULL, reason TEXT NOT NULL,
        PRIMARY KEY (rule_id, slot)
    );
    CREATE TABLE orders (
        client_id TEXT PRIMARY KEY, rule_id INTEGER NOT NULL REFERENCES books,
        price TEXT NOT NULL, quantity TEXT NOT NULL, fee_rate TEXT NOT NULL, placed_at REAL NOT NULL,
        state TEXT NOT NULL, order_id TEXT, step INTEGER NOT NULL, terms TEXT NOT NULL,
        learned INTEGER NOT NULL, executed TEXT NOT NULL, booked TEXT NOT NULL, fees TEXT NOT NULL
    );
    CREATE INDEX orders_by_id ON orders (order_id);
    CREATE INDEX working_orders ON orders (rule_id) WHERE state NOT IN ('closed', 'absent');
    CREATE TABLE fills (
        trade_id TEXT PRIMARY KEY, order_id TEXT NOT NULL, client_id TEXT NOT NULL REFERENCES orders,
        rule_id INTEGER NOT NULL REFERENCES books, time REAL NOT NULL,
        price TEXT NOT NULL, quantity TEXT NOT NULL, fee TEXT NOT NULL, fee_currency TEXT NOT NULL,
        is_reversed INTEGER NOT NULL
    );
    CREATE INDEX fills_by_time ON fills (time);
    CREATE TABLE marks (symbol TEXT PRIMARY KEY, price TEXT NOT NULL, time REAL NOT NULL);
    CREATE TABLE events (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, kind TEXT NOT NULL, message TEXT NOT NULL, rule TEXT,
        alert INTEGER NOT NULL
    );
    CREATE INDEX alerts ON events (id) WHERE alert;
    CREATE TABLE incidents (name TEXT PRIMARY KEY, since REAL NOT NULL, message TEXT NOT NULL);
    """,
    """
    ALTER TABLE orders ADD reversed TEXT NOT NULL DEFAULT '0';
    ALTER TABLE books ADD reserve_stated TEXT NOT NULL DEFAULT '0';
    UPDATE books SET reserve_stated = reserve_given;
    """,
    """
    ALTER TABLE grants ADD kind TEXT NOT NULL DEFAULT 'granted';
    UPDATE grants SET kind = CASE
        WHEN reason = 'the rule is paused' THEN 'paused'
        WHEN reason = 'the rule is halted' THEN 'halted'
        WHEN reason = 'the rule is past its end' THEN 'past its end'
        WHEN reason LIKE 'plain DCA, as %' THEN 'without signals'
        ELSE kind END;
    CREATE INDEX events_by_time ON events (time);
    CREATE INDEX events_by_rule ON events (rule, kind, time);
    CREATE TABLE runs (since REAL PRIMARY KEY, until REAL NOT NULL);
    CREATE TABLE phases (
        rule_id INTEGER NOT NULL REFERENCES books, since REAL NOT NULL, kind TEXT NOT NULL, reason TEXT NOT NULL
    );
    INSERT INTO phases SELECT rule_id, time, CASE
            WHEN kind = 'placed' THEN 'resting'
            WHEN kind IN ('wait', 'funds', 'max_move', 'halted', 'bug') THEN kind
            ELSE 'idle' END, message
        FROM events JOIN names ON name = rule
        WHERE message NOT LIKE 'recovering:%' AND kind IN (
            'placed', 'wait', 'funds', 'max_move', 'halted', 'bug', 'filled', 'resumed', 'max_move_over'
        ) ORDER BY id;
    CREATE INDEX phases_by_rule ON phases (rule_id, since);
    UPDATE phases SET kind = (SELECT reason_kind FROM books WHERE id = rule_id)
        WHERE kind = 'wait' AND rowid IN (SELECT max(rowid) FROM phases GROUP BY rule_id);
    CREATE TABLE tallies (
        until REAL NOT NULL, symbol TEXT NOT NULL, since REAL NOT NULL,
        bought TEXT NOT NULL, paid TEXT NOT NULL, sold TEXT NOT NULL, received TEXT NOT NULL,
        PRIMARY KEY (until, symbol)
    ) WITHOUT ROWID;
    CREATE TRIGGER fill_added AFTER INSERT ON fills BEGIN
        DELETE FROM tallies WHERE until = (SELECT min(until) FROM tallies WHERE until > new.time) AND since <= new.time;
    END;
    CREATE TRIGGER fill_changed AFTER UPDATE ON fills BEGIN
        DELETE FROM tallies WHERE until > min(old.time, new.time) AND since <= max(old.time, new.time);
    END;
    CREATE TRIGGER fill_removed AFTER DELETE ON fills BEGIN
        DELETE FROM tallies WHERE until > old.time AND since <= old.time;
    END;
    ALTER TABLE orders ADD doubted_at REAL;
    ALTER TABLE orders ADD written_off_at REAL;
    ALTER TABLE orders ADD written_off TEXT NOT NULL DEFAULT '0';
    UPDATE orders SET doubted_at = placed_at WHERE state = 'unknown';
    UPDATE orders SET booked = executed
        WHERE state = 'absent' AND EXISTS (
            SELECT 1 FROM fills WHERE trade_id = 'unlisted-' || orders.order_id AND NOT is_reversed);
    CREATE INDEX written_off_orders ON orders (written_off_at) WHERE written_off_at IS NOT NULL;
    ALTER TABLE books ADD written_off TEXT NOT NULL DEFAULT '0';
    ALTER TABLE books ADD basket TEXT NOT NULL DEFAULT '';
    ALTER TABLE books ADD drawn TEXT NOT NULL DEFAULT '0';
    ALTER TABLE books ADD newest_amount TEXT NOT NULL DEFAULT '0';
    ALTER TABLE books ADD newest_drawn TEXT NOT NULL DEFAULT '0';
    ALTER TABLE books ADD departed TEXT NOT NULL DEFAULT '0';
    ALTER TABLE books ADD accrued_to INTEGER;
    ALTER TABLE books ADD closed_out INTEGER;
    ALTER TABLE books ADD moved_to INTEGER;
    ALTER TABLE books ADD usual_schedule TEXT NOT NULL DEFAULT '';
    ALTER TABLE books ADD usual_slot INTEGER;
    ALTER TABLE books ADD payday INTEGER;
    ALTER TABLE books ADD part_gap INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE books ADD parts INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE books ADD parts_paid INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE books ADD payable TEXT NOT NULL DEFAULT '0';
    ALTER TABLE books ADD unpaid TEXT NOT NULL DEFAULT '0';
    ALTER TABLE books ADD idle_since REAL;
    ALTER TABLE books ADD idle_sum TEXT NOT NULL DEFAULT '0';
    ALTER TABLE books ADD idle_noticed_at REAL;
    ALTER TABLE books ADD idle_told_at REAL;
    ALTER TABLE books ADD untold TEXT NOT NULL DEFAULT '0';
    ALTER TABLE books ADD was_away INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE books ADD forgone_told_at REAL;
    ALTER TABLE books ADD obstacle TEXT NOT NULL DEFAULT '';
    ALTER TABLE books ADD obstacle_words TEXT NOT NULL DEFAULT '';
    ALTER TABLE books ADD paused_at REAL;
    ALTER TABLE books ADD joined_at REAL;
    ALTER TABLE books ADD asked_at REAL;
    ALTER TABLE books ADD asked_amount TEXT NOT NULL DEFAULT '0';
    ALTER TABLE books ADD asked_bound TEXT NOT NULL DEFAULT '0';
    ALTER TABLE books ADD expires_at REAL NOT NULL DEFAULT 0;
    ALTER TABLE books ADD outcome TEXT NOT NULL DEFAULT '';
    UPDATE books SET accrued_to = last_slot, newest_amount = coalesce(
        (SELECT amount FROM grants WHERE rule_id = books.id AND kind IN ('granted', 'without signals')
            ORDER BY slot DESC LIMIT 1), '0');
    DROP INDEX working_orders;
    CREATE INDEX working_orders ON orders (rule_id) WHERE state IN ('unknown', 'live', 'cancelling', 'closing');
    """,
)


def version_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def migrate(
    connection: sqlite3.Connection,
    migrations: Sequence[str] = MIGRATIONS,
    application_id: int = APPLICATION_ID,
) -> None:
    """Each step is one transaction, so a crash leaves a whole ledger of some version."""
    for version in range(version_of(connection), len(migrations)):
        try:
            connection.executescript(
                f"BEGIN IMMEDIATE; {migrations[version]}; PRAGMA application_id = {application_id};"
                f"PRAGMA user_version = {version + 1}; COMMIT;"
            )
        finally:
            connection.rollback()
