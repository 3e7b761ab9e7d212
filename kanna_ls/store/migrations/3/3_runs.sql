CREATE TABLE fires (
    seq INTEGER PRIMARY KEY,
    job_id TEXT NOT NULL,
    key TEXT NOT NULL,
    run_id TEXT,
    body TEXT NOT NULL,
    UNIQUE (job_id, key)
);

-- Format 2 stored a checkpoint only while a run waited for a usage limit.
CREATE TEMP TABLE held AS
SELECT id, job_id, json_extract(body, '$.scheduled_at') AS at, json_extract(body, '$.checkpoint') AS saved
FROM runs
WHERE finished_at IS NULL AND CASE WHEN json_valid(body) THEN json_type(body, '$.checkpoint') END = 'object';

-- A monitor's lines now belong to the run's fire.
INSERT INTO fires
SELECT NULL, job_id, id, id, json_object('job_id', job_id, 'key', id, 'at', at, 'values', json_object(
    'output', json_extract(saved, '$.lines'),
    'stdout', json_extract(saved, '$.lines'),
    'stderr', '',
    'exit_code', ''
))
FROM held WHERE json_extract(saved, '$.lines') IS NOT NULL;

-- One that had run its trigger or a turn is past its first step.
UPDATE runs SET body = json_set(
    body,
    '$.checkpoint.step', 'agent',
    '$.checkpoint.round', coalesce(json_extract(body, '$.checkpoint.verification.round'),
        json_type(body, '$.checkpoint.verification') IS NOT NULL) + 1,
    '$.checkpoint.spec', json((
        SELECT json_extract(jobs.body, '$.spec') FROM jobs
        WHERE jobs.id = runs.job_id AND json_valid(jobs.body)
    ))
) WHERE id IN (
    SELECT id FROM held
    WHERE coalesce(json_type(saved, '$.agent'), json_type(saved, '$.trigger_result')) IS NOT NULL
);
DROP TABLE held;

-- A new job keeps the branch that it was armed on. These have always followed the checkout.
UPDATE jobs SET body = json_insert(body, '$.spec.options.base', 'HEAD')
WHERE NOT ended AND CASE WHEN json_valid(body) THEN coalesce(
    json_extract(body, '$.spec.options.worktree'), json_extract(body, '$.spec.options.sandbox')
) END;
