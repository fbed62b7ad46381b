"""The store's tables. A change here needs a migration, and a fixture in tests/fixtures/stores."""

import secrets

import sqlalchemy as sa

FORMAT_VERSION = 2


class Text(sa.TypeDecorator[str]):
    """Text that both databases take: PostgreSQL refuses NUL, and neither encodes a lone surrogate."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


def new_id() -> str:
    return secrets.token_hex(8)


def _sequence() -> sa.Column[int]:
    """Orders rows by age, and is the cursor of their list."""
    return sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)


def _owned_by(parent: str) -> sa.ForeignKey:
    return sa.ForeignKey(parent, ondelete="CASCADE")


schema = sa.MetaData()

blobs = sa.Table(
    "blobs",
    schema,
    sa.Column("digest", Text, primary_key=True),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("stored_size", sa.BigInteger, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

uploads = sa.Table(
    "uploads",
    schema,
    _sequence(),
    sa.Column("id", Text, nullable=False, unique=True),
    sa.Column("label", Text, nullable=False),
    sa.Column("project", Text),
    sa.Column("ref", Text),
    sa.Column("commit", Text),
    sa.Column("retry_key", Text, unique=True),
    sa.Column("fingerprint", Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("pinned", sa.Boolean, nullable=False),
    sa.Column("kernel_count", sa.Integer, nullable=False),
    sa.Column("warnings", sa.JSON, nullable=False),
    sa.Column("skipped", sa.JSON, nullable=False),
    sa.Column("entry", Text, index=True),  # in `arrivals`; the uploads of one commit share it
    sa.Index("uploads_by_ref", "project", "ref", "seq"),
)

# A commit's row outlives its uploads, or a job that runs again after retention would make it the latest.
arrivals = sa.Table("arrivals", schema, _sequence(), sa.Column("entry", Text, nullable=False, unique=True))

checks = sa.Table(
    "checks",
    schema,
    _sequence(),
    sa.Column("id", Text, nullable=False, unique=True),
    sa.Column("head_id", Text, _owned_by("uploads.id"), nullable=False, index=True),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("rules", Text, nullable=False),
    sa.Column("report", Text, nullable=False),
)

upload_files = sa.Table(
    "upload_files",
    schema,
    sa.Column("upload_id", Text, _owned_by("uploads.id"), primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("path", Text, nullable=False),
    sa.Column("digest", Text, nullable=False),
)

# Every blob that an upload, its kernels or their runs need. The foreign key keeps those from being freed.
upload_blobs = sa.Table(
    "upload_blobs",
    schema,
    sa.Column("upload_id", Text, _owned_by("uploads.id"), primary_key=True),
    sa.Column("digest", Text, sa.ForeignKey("blobs.digest"), primary_key=True, index=True),
)

kernels = sa.Table(
    "kernels",
    schema,
    _sequence(),
    sa.Column("id", Text, nullable=False, unique=True),
    sa.Column("upload_id", Text, _owned_by("uploads.id"), nullable=False, index=True),
    sa.Column("parent_id", Text, index=True),
    sa.Column("name", Text, nullable=False),
    sa.Column("superseded", sa.Boolean, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
)

# Apart from `kernels`, so that a search by name scans narrow rows.
manifests = sa.Table(
    "manifests",
    schema,
    sa.Column("kernel_id", Text, _owned_by("kernels.id"), primary_key=True),
    sa.Column("body", Text, nullable=False),
)

runs = sa.Table(
    "runs",
    schema,
    _sequence(),
    sa.Column("id", Text, nullable=False, unique=True),
    sa.Column("kernel_id", Text, _owned_by("kernels.id"), nullable=False, index=True),
    sa.Column("gpu", Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("result", sa.JSON, nullable=False),
)

# A run's outputs, and (with no run) a kernel's reports and the inputs that a user gave for it.
attachments = sa.Table(
    "attachments",
    schema,
    sa.Column("id", Text, primary_key=True),
    sa.Column("kernel_id", Text, _owned_by("kernels.id"), nullable=False, index=True),
    sa.Column("run_id", Text, _owned_by("runs.id"), index=True),
    sa.Column("name", Text, nullable=False),
    sa.Column("digest", Text, nullable=False),
)

tokens = sa.Table(
    "tokens",
    schema,
    sa.Column("digest", Text, primary_key=True),
    sa.Column("name", Text, nullable=False),
    sa.Column("scopes", sa.JSON, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("revoked_at", sa.Double),
)

sign_ins = sa.Table(
    "sign_ins",
    schema,
    sa.Column("digest", Text, primary_key=True),
    sa.Column("token_digest", Text, nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
)

jobs = sa.Table(
    "jobs",
    schema,
    _sequence(),
    sa.Column("id", Text, nullable=False, unique=True),
    sa.Column("handler", Text, nullable=False),
    sa.Column("lane", Text, nullable=False),
    sa.Column("gpu", Text),
    sa.Column("once", Text, unique=True),
    sa.Column("state", Text, nullable=False, index=True),
    sa.Column("worker_id", Text),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("updated_at", sa.Double, nullable=False),
    sa.Column("step", Text),
    sa.Column("error", Text),
    sa.Column("result", sa.JSON),
    sa.Column("log", Text, nullable=False),
    sa.Column("payload", sa.JSON),
)

workers = sa.Table(
    "workers",
    schema,
    sa.Column("id", Text, primary_key=True),
    sa.Column("name", Text, nullable=False),
    sa.Column("lanes", sa.JSON, nullable=False),
    sa.Column("gpus", sa.JSON, nullable=False),
    sa.Column("seen_at", sa.Double, nullable=False),
)

# What users would miss, parents before children. The other tables only describe a running server.
LASTING = (
    blobs, uploads, arrivals, checks, upload_files, upload_blobs, kernels, manifests,
    runs, attachments, tokens,
)  # fmt: skip
