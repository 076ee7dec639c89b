"""The ledger's tables."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)

from indexing.records import SCHEMES
from orchestrator.ledger.tally import Tally

metadata = MetaData()


def _tally() -> list[Column[int]]:
    return [
        Column(name, BigInteger, nullable=False, default=0, server_default="0")
        for name in Tally._fields
    ]


ledger_format = Table("ledger_format", metadata, Column("version", Integer, primary_key=True))

jobs = Table(
    "jobs",
    metadata,
    Column("id", Integer, primary_key=True),
    # Of the input's content, the model and the settings: what makes two runs the same job.
    Column("fingerprint", String, nullable=False, unique=True),
    # Names the job in Redis, where several ledgers' numbers could meet.
    Column("key", String, nullable=False, unique=True),
    Column("inputs", Text, nullable=False),
    Column("model", String, nullable=False),
    Column("config", Text, nullable=False),
    Column("created", Float, nullable=False),
    Column("total", Integer),  # empty until the whole input is read
    Column("state", String, nullable=False, server_default="held"),  # held, submitted or cancelled
    Column("night", Integer),
    Column("touched", Float),
    *_tally(),
    sqlite_autoincrement=True,
)

records = Table(
    "records",
    metadata,
    Column("job", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("record_id", String, nullable=False),
    Column("record", LargeBinary, nullable=False),  # JSON, packed with zlib
    Index("records_by_id", "record_id", postgresql_using="hash"),  # its tree refuses long ids
)

results = Table(
    "results",
    metadata,
    Column("job", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("decision", String, nullable=False),
    Column("retried", Boolean, nullable=False),
    Column("result", LargeBinary, nullable=False),  # JSON, packed with zlib
    Column("trace", LargeBinary),  # the same; empty if it was pruned, or the record broke an agent
)
SAME_RECORD = (records.c.job == results.c.job) & (records.c.position == results.c.position)

batches = Table(
    "batches",
    metadata,
    Column("job", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("start", Integer, primary_key=True),
    Column("stop", Integer, nullable=False),
    Column("state", String, nullable=False, default="waiting"),  # waiting, sent, done or broken
    Column("delivery", Integer, nullable=False, default=0),
    Column("sent", Float),
    Column("strikes", Integer, nullable=False, server_default="0"),
    *_tally(),
    Index("batches_by_state", "job", "state", "start"),
)

# Sums over all jobs, which pruning does not lower, and each job's use of the outside sources.
counters = Table(
    "counters",
    metadata,
    Column("kind", String, primary_key=True),  # decision, retries, or JOB asked, found or failed
    Column("name", String, primary_key=True),
    Column("value", BigInteger, nullable=False),
)

nights = Table(
    "nights",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", String, nullable=False, index=True),
    Column("plan", Text, nullable=False),
    Column("started", Float, nullable=False),
    Column("haul", Text),  # empty until the source has been read
    Column("problem", Text),
    Column("ended", Float),
    Column("succeeded", Boolean, nullable=False, default=False),
    sqlite_autoincrement=True,
)

# What the nights of one name have dealt with. It outlives their jobs.
marks = Table(
    "marks",
    metadata,
    Column("name", String, primary_key=True),
    Column("subject", BigInteger, primary_key=True),  # the digest of a record's id or a file's name
    Column("value", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# A subject is the digest of a record's id and title, by which it is known in every job.
reviews = Table(
    "reviews",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("subject", BigInteger, nullable=False, index=True),
    Column("work", BigInteger, index=True),  # the same for its editions; empty for a generic title
    Column("job", Integer, index=True),  # it may have been pruned since
    Column("position", Integer),
    Column("reviewer", String, nullable=False, index=True),
    Column("was_accepted", Boolean, nullable=False),
    Column("proposed", Integer, nullable=False),
    Column("confirmed", Integer, nullable=False),
    Column("undone", Boolean, nullable=False),
    Column("record", LargeBinary, nullable=False),  # JSON, packed with zlib
    Column("review", LargeBinary, nullable=False),  # the same
    sqlite_autoincrement=True,
)

# In byte order, so that the notations with one beginning are a range.
_NOTATION = String().with_variant(String(collation="C"), "postgresql")

# The results that nobody has reviewed, with their first class in each scheme.
unreviewed = Table(
    "unreviewed",
    metadata,
    Column("accepted", Boolean, primary_key=True),
    Column("job", Integer, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("subject", BigInteger, nullable=False, index=True),
    *(Column(scheme, _NOTATION) for scheme in SCHEMES),
    *(Index(f"unreviewed_by_{scheme}", "accepted", scheme) for scheme in SCHEMES),
    sqlite_with_rowid=False,
)

# A record on a reviewer's desk, or one that this reviewer has skipped.
holds = Table(
    "holds",
    metadata,
    Column("subject", BigInteger, primary_key=True),
    Column("reviewer", String, primary_key=True),
    Column("skipped", Boolean, nullable=False),
    Column("until", Float, nullable=False),
)
