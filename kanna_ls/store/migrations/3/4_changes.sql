-- `subject` is empty for the series of the job itself.
CREATE TABLE series (
    job_id TEXT NOT NULL,
    subject TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (job_id, subject)
);

-- The changes and jobs that may still have refs in the user's repository at `root`.
-- `changes/migration.py` moves those, and deletes the rows.
CREATE TABLE old_refs (id TEXT PRIMARY KEY, root TEXT NOT NULL);
INSERT OR IGNORE INTO old_refs
SELECT id, json_extract(body, '$.root') FROM changes WHERE json_valid(body);
INSERT OR IGNORE INTO old_refs
SELECT id, json_extract(body, '$.project') FROM jobs
WHERE CASE WHEN json_valid(body) THEN json_extract(body, '$.spec.options.base') LIKE '%/%' END;

-- The turns under way in a checkout, so that one which a crash cuts off can be undone.
CREATE TABLE turn_journals (id TEXT PRIMARY KEY, body TEXT NOT NULL);

-- The latest pull request of each series.
CREATE TABLE pull_requests (
    job_id TEXT NOT NULL,
    subject TEXT NOT NULL,
    state TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (job_id, subject)
);

-- A change now says what its work has cost.
UPDATE changes SET body = json_set(changes.body, '$.run_result.usage', json_object(
    'input_tokens', runs.input_tokens, 'output_tokens', runs.output_tokens, 'cost', runs.cost
))
FROM runs
WHERE runs.id = CASE WHEN json_valid(changes.body) THEN json_extract(changes.body, '$.origin.run_id') END;
