"""Alembic migrations of a study's database.

Each migration is a file `versions/vNNNN_description.py`, where NNNN is its revision.
"""

import pkgutil
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from geobaseline.core.errors import InputError
from geobaseline.hits.database import Database
from geobaseline.hits.migrations import versions

REVISIONS = sorted(module.name[1:5] for module in pkgutil.iter_modules(versions.__path__))


def get_stored_revision(connection: Connection) -> str | None:
    """Return the revision of the database behind `connection`, or None if it is uninitialized."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(text("SELECT version_num FROM alembic_version"))


def migrate_database(database: Database) -> None:
    """Apply all pending migrations to `database` in one transaction.

    Raises:
        InputError: A newer release wrote the database, which is left unchanged.
    """
    with database.begin_read() as connection:
        revision = get_stored_revision(connection)
    if revision == REVISIONS[-1]:
        return
    if revision and revision not in REVISIONS:
        raise InputError(
            f"This study was written by a newer geobaseline (format {revision}; this one reads up "
            f"to {REVISIONS[-1]}). Upgrade geobaseline to open it. Nothing was changed."
        )

    from alembic import command, config  # Imported lazily: slow, and rarely needed.

    if database.is_sqlite:
        with database.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    with database.begin_write() as connection:
        if not database.is_sqlite:
            # Serializes servers that start concurrently.
            connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('migrations'))")
        alembic_config = config.Config(attributes={"connection": connection})
        alembic_config.set_main_option(
            "script_location", str(Path(__file__).parent).replace("%", "%%")
        )
        command.upgrade(alembic_config, "head")
