-- The latest pull request of each series.
CREATE TABLE pull_requests (
    job_id TEXT NOT NULL,
    subject TEXT NOT NULL,
    state TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (job_id, subject)
);
