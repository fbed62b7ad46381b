"""Named tokens and browser sign-ins. Only hashes of their secrets are stored."""

import secrets
import time
from collections.abc import Collection
from datetime import datetime
from typing import Literal, TypeAlias, get_args

import sqlalchemy as sa

from app.core.blobs import Digest, digest_of
from app.core.errors import BadInputError, NotFoundError
from app.core.manifest import Record
from app.storage.database import Database
from app.storage.tables import sign_ins, tokens

Scope: TypeAlias = Literal["read", "upload", "execute"]
SCOPES: tuple[Scope, ...] = get_args(Scope)
SIGN_IN_SECONDS = 30 * 24 * 3600
_IN_FORCE = tokens.c.revoked_at.is_(None)


class Token(Record):
    name: str
    scopes: list[Scope]
    created_at: datetime
    revoked_at: datetime | None


def new_secret() -> str:
    return "ts_" + secrets.token_urlsafe(32)


def hash_secret(secret: str) -> Digest:
    """A plain hash is enough for 256 random bits: there is nothing to guess."""
    return digest_of(secret.encode(errors="replace"))


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str, scopes: Collection[Scope]) -> str:
        """Give the new token's secret, which cannot be read again."""
        secret = new_secret()
        with self._database.write() as connection:
            if connection.execute(tokens.select().where(tokens.c.name == name, _IN_FORCE)).first():
                raise BadInputError(f"A token named {name!r} exists. Revoke it, or choose another name.")
            row = {"digest": hash_secret(secret), "name": name, "created_at": time.time()}
            connection.execute(tokens.insert().values(scopes=[s for s in SCOPES if s in scopes], **row))
        return secret

    def revoke(self, name: str) -> None:
        revoking = tokens.update().where(tokens.c.name == name, _IN_FORCE).values(revoked_at=time.time())
        if not self._database.change(revoking):
            raise NotFoundError(f"No token named {name!r} is in force.")

    def all(self) -> list[Token]:
        rows = self._database.rows(tokens.select().order_by(tokens.c.created_at))
        return [Token.model_validate(row, from_attributes=True) for row in rows]

    def ever_issued(self) -> bool:
        """Revoked ones count: revoking the last token must not open the server to everybody."""
        return self._database.row(sa.select(tokens.c.name).limit(1)) is not None

    def in_force(self, digest: Digest) -> Token | None:
        row = self._database.row(tokens.select().where(tokens.c.digest == digest, _IN_FORCE))
        return None if row is None else Token.model_validate(row, from_attributes=True)

    def sign_in(self, token_digest: Digest) -> str:
        """Give a cookie's value. It works for as long as its token does."""
        secret, now = new_secret(), time.time()
        row = {
            "digest": hash_secret(secret),
            "token_digest": token_digest,
            "expires_at": now + SIGN_IN_SECONDS,
        }
        with self._database.write() as connection:
            connection.execute(sign_ins.delete().where(sign_ins.c.expires_at < now))
            connection.execute(sign_ins.insert(), row)
        return secret

    def signed_in_with(self, cookie: str) -> Digest | None:
        query = sign_ins.select().where(sign_ins.c.digest == hash_secret(cookie))
        row = self._database.row(query.where(sign_ins.c.expires_at > time.time()))
        return None if row is None else str(row.token_digest)

    def sign_out(self, cookie: str) -> None:
        self._database.change(sign_ins.delete().where(sign_ins.c.digest == hash_secret(cookie)))
