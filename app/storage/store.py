"""Open the store that the settings name."""

import sqlalchemy as sa
from filelock import FileLock

from app.core.errors import UnavailableError
from app.core.settings import Settings
from app.storage.blobs import Blobs
from app.storage.checks import Checks
from app.storage.database import Database
from app.storage.derived import DerivedFile, DerivedStore
from app.storage.jobs import Jobs
from app.storage.kernels import Kernels
from app.storage.migrations import migrate
from app.storage.runs import Runs
from app.storage.tokens import Tokens
from app.storage.uploads import Uploads
from app.storage.workers import Workers

STORE_FILE = "store.sqlite"
CACHE_FILE = "cache.sqlite"


class Store:
    def __init__(self, settings: Settings) -> None:
        place = "on PostgreSQL" if settings.database_url else f"in {settings.data}"
        try:
            if settings.database_url:
                self.database, self.derived = _on_server(settings.database_url)
            else:
                self.database, self.derived = _in_folder(settings)
        except (OSError, sa.exc.DatabaseError) as error:
            cause = getattr(error, "orig", error)
            raise UnavailableError(f"The store {place} cannot be opened: {cause}") from error
        self.blobs = Blobs(self.database)
        self.kernels = Kernels(self.database, self.blobs)
        self.uploads = Uploads(self.database, self.blobs, self.kernels)
        self.runs = Runs(self.database, self.blobs, self.kernels)
        self.checks = Checks(self.database)
        self.tokens = Tokens(self.database)
        self.jobs = Jobs(self.database)
        self.workers = Workers(self.database)

    def close(self) -> None:
        self.derived.close()
        self.database.close()


def _on_server(address: str) -> tuple[Database, DerivedStore]:
    database = Database.on_server(address)
    migrate(database)
    return database, DerivedStore(database)


def _in_folder(settings: Settings) -> tuple[Database, DerivedStore]:
    settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    database = Database.in_file(settings.data / STORE_FILE)
    if (settings.data / STORE_FILE).exists():
        migrate(database)  # before the lock file is made, so that a refused folder stays as it was
    # SQLite does not wait for a lock when it switches a new file to WAL.
    with FileLock(settings.data / "create.lock"):
        migrate(database)
    return database, DerivedFile(settings.data / CACHE_FILE)
