"""The `Study` class: a directory with `study.toml`, a database and media files."""

import functools
import secrets
import time
from pathlib import Path
from typing import Self

from sqlalchemy import insert, select

from geobaseline.core.errors import InputError
from geobaseline.hits import rounds, schema
from geobaseline.hits.database import Clock, Database
from geobaseline.hits.database_setup import move_database, open_database
from geobaseline.hits.settings import Settings
from geobaseline.hits.settings.file import (
    SettingsChanges,
    apply_changes,
    read_settings,
    validate_settings,
    write_settings,
    write_settings_text,
)

SETTINGS_FILE = "study.toml"
DATABASE_FILE = "study.sqlite"
SECRET_FILE = "secret.key"


class Study:
    """An open study. One instance can be shared between threads.

    Use it as a context manager, or call `close` when you are finished.

    Attributes:
        folder: The absolute path of the study directory.
        media_directory: The directory of prepared media files.
        database: The study's database.
    """

    folder: Path
    media_directory: Path
    database: Database

    def __init__(self, folder: Path | str, clock: Clock = time.time) -> None:
        """Open an existing study, and migrate its database to the current format.

        Args:
            folder: The study directory.
            clock: A function that returns the Unix time in seconds.

        Raises:
            InputError: `folder` is not a study, its settings are invalid, its database file is
                missing, or a newer release wrote it.
        """
        self.folder = Path(folder).absolute()
        self._settings_path = self.folder / SETTINGS_FILE
        if not self._settings_path.is_file():
            raise InputError(
                f"{folder} is not a study: it has no {SETTINGS_FILE}. "
                "Create one with `geobaseline init`."
            )
        self._settings_cache: tuple[bytes, Settings] | None = None
        self.database = self._open_database(clock)
        self.media_directory = self.folder / self.settings.server.media

    def _open_database(self, clock: Clock) -> Database:
        """Open the configured database. If it is PostgreSQL, move any SQLite data there."""
        sqlite_path = self.folder / DATABASE_FILE
        if sqlite_path.exists():
            # Check the format first: a newer release's settings would be reported as unknown keys.
            open_database(sqlite_path, clock).close()
        if url := self.settings.server.database:
            database = open_database(url, clock)
            if sqlite_path.exists():
                move_database(sqlite_path, database)
            return database
        if not sqlite_path.exists():
            raise InputError(
                f"{sqlite_path} is missing. Restore it, or open a backup of the study."
            )
        return Database(sqlite_path, clock)

    @classmethod
    def create(
        cls,
        folder: Path | str,
        settings: SettingsChanges | None = None,
        *,
        simulated: bool = False,
        clock: Clock = time.time,
    ) -> Self:
        """Create and open a study.

        Args:
            folder: The study directory, which is created if needed.
            settings: Values that override the defaults, such as `{"hits": {"workers": 5}}`.
            simulated: Whether to label all of the study's answers as simulated, permanently.
            clock: A function that returns the Unix time in seconds.

        Returns:
            The open study.

        Raises:
            InputError: `folder` is already a study, or `settings` is invalid.
        """
        settings_path = Path(folder) / SETTINGS_FILE
        if settings_path.exists():
            raise InputError(f"{folder} is already a study.")
        validated_settings = validate_settings(settings or {}, settings_path)
        settings_path.parent.mkdir(parents=True, exist_ok=True)
        settings_path.with_name(DATABASE_FILE).touch()
        write_settings(settings_path, validated_settings)
        try:
            study = cls(folder, clock)
            if simulated:
                with study.database.begin_write() as connection:
                    connection.execute(insert(schema.study).values(id=1, simulated=True))
        except BaseException:
            settings_path.unlink()
            raise
        study.media_directory.mkdir(exist_ok=True)
        _ = study.secret  # Generated now, so that copies of the directory share it.
        return study

    @property
    def settings(self) -> Settings:
        """The current contents of `study.toml`, which is parsed again whenever it changes."""
        content = self._settings_path.read_bytes()
        if self._settings_cache is None or self._settings_cache[0] != content:
            self._settings_cache = content, read_settings(self._settings_path)
        return self._settings_cache[1]

    def change_settings(self, changes: SettingsChanges) -> None:
        """Edit `study.toml`, preserving its comments.

        Args:
            changes: New values by section and key, such as `{"hits": {"workers": 5}}`.

        Raises:
            InputError: A value is invalid, or would alter the meaning of stored answers. The
                file is then unchanged.
        """
        text, settings = apply_changes(self._settings_path, changes)
        with self.database.begin_read() as connection:
            rounds.check_frozen_settings(connection, settings.rules)
        write_settings_text(self._settings_path, text)

    @functools.cached_property
    def simulated(self) -> bool:
        """Whether the study's answers come from simulated workers."""
        with self.database.begin_read() as connection:
            return bool(connection.scalar(select(schema.study.c.simulated)))

    @property
    def secret(self) -> str:
        """The study's secret key, generated on first use in a file that only its owner can read."""
        secret_path = self.folder / SECRET_FILE
        if not (secret_path.exists() and secret_path.read_text().strip()):
            with self.database.begin_write():  # Serializes commands that start concurrently.
                secret_path.touch(mode=0o600)
                if not secret_path.read_text().strip():
                    secret_path.write_text(secrets.token_urlsafe(32) + "\n")
        return secret_path.read_text().strip()

    def close(self) -> None:
        """Close the study's database connections."""
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()
