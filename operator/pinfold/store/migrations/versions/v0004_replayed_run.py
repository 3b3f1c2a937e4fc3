"""A replay names the run whose files it has."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("runs", sa.Column("replayed", sa.Text(), nullable=True))
