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

from orchestrator.tally import Tally

LEDGER_FORMAT = 1

metadata = MetaData()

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
    sqlite_autoincrement=True,
)

records = Table(
    "records",
    metadata,
    Column("job", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("record_id", String, nullable=False),
    Column("record", LargeBinary, nullable=False),  # JSON, packed with zlib
)

results = Table(
    "results",
    metadata,
    Column("job", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("decision", String, nullable=False),
    Column("retried", Boolean, nullable=False),
    Column("result", LargeBinary, nullable=False),  # JSON, packed with zlib
)

batches = Table(
    "batches",
    metadata,
    Column("job", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("start", Integer, primary_key=True),
    Column("stop", Integer, nullable=False),
    Column("state", String, nullable=False, default="waiting"),  # waiting, sent, done or broken
    Column("delivery", Integer, nullable=False, default=0),
    Column("sent", Float),
    *(Column(name, BigInteger, nullable=False, default=0) for name in Tally._fields),
    Index("batches_by_state", "job", "state", "start"),
)
