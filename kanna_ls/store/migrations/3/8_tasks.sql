-- A row outlives its runs and its changes, so that an item runs once however long it stays listed.
CREATE TABLE tasks (
    seq INTEGER PRIMARY KEY,
    job_id TEXT NOT NULL,
    subject TEXT NOT NULL,
    id TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL,
    text TEXT NOT NULL,
    -- The path of the list that it is from.
    file TEXT,
    run_id TEXT,
    -- NULL while it waits for a run, and 'dismissed' once the user has given up a failed one.
    run_status TEXT,
    change_id TEXT,
    -- 'unfinished' stands for an open change that failed work has left.
    change_state TEXT,
    state TEXT GENERATED ALWAYS AS (CASE
        WHEN run_status IS NULL OR run_status = 'queued' THEN 'queued'
        WHEN run_status = 'running' THEN 'working'
        WHEN run_status = 'waiting' THEN 'question'
        WHEN change_state = 'open' THEN 'review'
        WHEN change_state = 'unfinished' THEN 'failed'
        WHEN change_state IS NOT NULL OR run_status IN ('completed', 'dismissed') THEN 'done'
        ELSE 'failed'
    END) STORED,
    UNIQUE (job_id, subject)
);
CREATE INDEX tasks_by_state ON tasks (state, seq);
CREATE INDEX tasks_by_project ON tasks (project, state, seq);
CREATE INDEX tasks_by_file ON tasks (file, text) WHERE file IS NOT NULL;
CREATE INDEX tasks_by_job ON tasks (job_id, state, seq);

ALTER TABLE changes ADD COLUMN subject TEXT GENERATED ALWAYS AS (
    CASE WHEN json_valid(body) THEN coalesce(json_extract(body, '$.isolation.subject'), '') END
) VIRTUAL;
CREATE INDEX changes_by_series ON changes (job_id, subject, state, seq) WHERE job_id IS NOT NULL;

ALTER TABLE runs ADD COLUMN subject TEXT GENERATED ALWAYS AS (
    CASE WHEN json_valid(body) THEN coalesce(json_extract(body, '$.subject'), '') END
) VIRTUAL;
-- Most runs use no model, and saving those should not read their body.
CREATE INDEX paid_runs_by_task ON runs (job_id, subject) WHERE input_tokens + output_tokens > 0;
