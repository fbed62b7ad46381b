"""Format version 2: the order in which commits came, and checks with their rules."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    sequence = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.add_column("uploads", sa.Column("entry", sa.Text(), nullable=True))
    op.create_index("ix_uploads_entry", "uploads", ["entry"])
    op.create_table(
        "arrivals",
        sa.Column("seq", sequence, primary_key=True),
        sa.Column("entry", sa.Text(), nullable=False, unique=True),
    )
    op.create_table(
        "checks",
        sa.Column("seq", sequence, primary_key=True),
        sa.Column("id", sa.Text(), nullable=False, unique=True),
        sa.Column("head_id", sa.Text(), sa.ForeignKey("uploads.id", ondelete="CASCADE"), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("rules", sa.Text(), nullable=False),
        sa.Column("report", sa.Text(), nullable=False),
    )
    op.create_index("ix_checks_head_id", "checks", ["head_id"])
