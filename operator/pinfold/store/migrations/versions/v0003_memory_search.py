"""Memory's search index, which schema.py cannot describe: it differs by database."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    if op.get_bind().dialect.name == "sqlite":
        op.execute("CREATE VIRTUAL TABLE memory_words USING fts5(key, content, tokenize='porter ascii')")
        return
    op.execute(
        "CREATE TABLE memory_words (rowid bigint PRIMARY KEY REFERENCES memories ON DELETE CASCADE,"
        " scope integer NOT NULL, words tsvector NOT NULL)"
    )
    # Not GIN, whose lists of rows for a word would be shared by every scope.
    op.execute("CREATE INDEX ix_memory_words_scope ON memory_words (scope)")
