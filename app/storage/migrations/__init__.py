"""Bring a store up to this release's format, and refuse one that is newer."""

from pathlib import Path

import sqlalchemy as sa

from app.core.errors import UnavailableError
from app.storage.arrivals import enter_uploads
from app.storage.database import Database
from app.storage.tables import FORMAT_VERSION

_POSTGRES_MIGRATION_LOCK = 0x7472_6974


def refuse_newer(version: str, what: str) -> None:
    if not version.isdecimal() or int(version) > FORMAT_VERSION:
        raise UnavailableError(
            f"{what} has format version {version}, written by a newer tritonscope; this one reads up to "
            f"version {FORMAT_VERSION}. Nothing was changed. Upgrade tritonscope to open it."
        )


def migrate(database: Database) -> None:
    with database.engine.connect() as connection:
        version = _stored_version(connection)
    if version == str(FORMAT_VERSION):
        return
    if version is None:
        database.prepare_new_file()
    else:
        refuse_newer(version, "The store")

    # Imported late: most starts find the store current, and Alembic is slow to load.
    from alembic import command
    from alembic.config import Config

    with database.write() as connection:
        if not database.is_sqlite:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_MIGRATION_LOCK)))
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
        command.upgrade(config, "head")
        enter_uploads(database, connection)


def _stored_version(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    version: str | None = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    return version
