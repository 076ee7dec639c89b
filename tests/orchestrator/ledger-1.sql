-- A ledger of format 1, with a job that is half done.
CREATE TABLE ledger_format (version INTEGER NOT NULL PRIMARY KEY);
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, fingerprint VARCHAR NOT NULL,
    "key" VARCHAR NOT NULL, inputs TEXT NOT NULL, model VARCHAR NOT NULL, config TEXT NOT NULL,
    created FLOAT NOT NULL, total INTEGER, UNIQUE (fingerprint), UNIQUE ("key")
);
CREATE TABLE records (
    job INTEGER NOT NULL, position INTEGER NOT NULL, record_id VARCHAR NOT NULL,
    record BLOB NOT NULL, PRIMARY KEY (job, position),
    FOREIGN KEY(job) REFERENCES jobs (id) ON DELETE CASCADE
);
CREATE TABLE results (
    job INTEGER NOT NULL, position INTEGER NOT NULL, decision VARCHAR NOT NULL,
    retried BOOLEAN NOT NULL, result BLOB NOT NULL, PRIMARY KEY (job, position),
    FOREIGN KEY(job) REFERENCES jobs (id) ON DELETE CASCADE
);
CREATE TABLE batches (
    job INTEGER NOT NULL, start INTEGER NOT NULL, stop INTEGER NOT NULL, state VARCHAR NOT NULL,
    delivery INTEGER NOT NULL, sent FLOAT, accept BIGINT NOT NULL, review BIGINT NOT NULL,
    failed BIGINT NOT NULL, retried BIGINT NOT NULL, llm_records BIGINT NOT NULL,
    llm_calls BIGINT NOT NULL, llm_cached BIGINT NOT NULL, llm_tokens BIGINT NOT NULL,
    llm_milliseconds BIGINT NOT NULL, unanswered_budget BIGINT NOT NULL,
    unanswered_server BIGINT NOT NULL, unanswered_reply BIGINT NOT NULL, PRIMARY KEY (job, start),
    FOREIGN KEY(job) REFERENCES jobs (id) ON DELETE CASCADE
);
CREATE INDEX batches_by_state ON batches (job, state, start);
INSERT INTO ledger_format VALUES (1);
INSERT INTO jobs (fingerprint, "key", inputs, model, config, created, total)
    VALUES ('print', 'key', '["in.jsonl"]', 'model', '{}', 1798000000, 2);
INSERT INTO records VALUES (1, 0, '0', :record0), (1, 1, '1', :record1);
INSERT INTO results VALUES (1, 0, 'accept', false, :result);
INSERT INTO batches VALUES
    (1, 0, 1, 'done', 1, 1798000001, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0),
    (1, 1, 2, 'waiting', 0, NULL, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
