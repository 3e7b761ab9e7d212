CREATE TABLE inbox (
    job_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (job_id, kind)
) WITHOUT ROWID;
