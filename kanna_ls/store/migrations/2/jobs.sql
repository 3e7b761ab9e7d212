-- A job's body is split into its cursor, origin and tally, and names its runs by id.
-- A body that is not a JSON object is carried over as it is, and the host sets that job aside.

CREATE TEMP TABLE old_jobs AS
SELECT rowid AS position, id, chat_id, ended, active, body,
    CASE WHEN json_valid(body) THEN CASE json_type(body) WHEN 'object' THEN body END END AS json
FROM jobs;
CREATE UNIQUE INDEX temp.old_jobs_by_id ON old_jobs (id);
DROP TABLE jobs;

CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    chat_id TEXT NOT NULL,
    ended INTEGER NOT NULL,
    active INTEGER NOT NULL,
    -- It cannot be read, and the user has been told.
    aside INTEGER NOT NULL,
    -- In lower case.
    name TEXT,
    body TEXT NOT NULL
);

CREATE TEMP TABLE armed_cards AS
SELECT json_extract(body, '$.job_id') AS job_id, id, max(seq) FROM entries
WHERE CASE WHEN json_valid(body) THEN json_extract(body, '$.kind') END = 'cronArmed' GROUP BY 1;
CREATE INDEX temp.armed_cards_by_job ON armed_cards (job_id);

-- json_patch leaves out the fields that are null, which then get their defaults.
INSERT INTO jobs
SELECT id, chat_id, ended, active, 0, NULL, coalesce(json_patch(
    json_remove(
        json, '$.anchor', '$.timezone', '$.next_fire', '$.claimed_until', '$.expires_at',
        '$.permissions', '$.verbatim', '$.file', '$.block', '$.root_id', '$.set_by',
        '$.tracking_file', '$.last_run', '$.last_skip', '$.last_started_at', '$.runs_done',
        '$.failure_streak', '$.gate_fails', '$.last_result', '$.spend'
    ),
    json_object(
        'card_id', (SELECT id FROM armed_cards WHERE job_id = old_jobs.id),
        'end_cause', CASE json_extract(json, '$.ended')
            WHEN 'it has had its one run' THEN 'had_its_one_run' END,
        'environment', json(CASE WHEN NOT ended THEN (
            SELECT environment FROM projects
            WHERE path = json_extract(json, '$.project') AND json_valid(environment)
        ) END),
        'cursor', json_object(
            'anchor', json_extract(json, '$.anchor'),
            'timezone', json_extract(json, '$.timezone'),
            'next_fire', json_extract(json, '$.next_fire'),
            'claimed_until', json_extract(json, '$.claimed_until'),
            'expires_at', json_extract(json, '$.expires_at')
        ),
        'origin', json_object(
            -- The default is the widest level, which a damaged row must not get.
            'permissions', coalesce(json_extract(json, '$.permissions'), 'unknown'),
            'verbatim', json_extract(json, '$.verbatim'),
            'file', json_extract(json, '$.file'),
            'block', json_extract(json, '$.block'),
            'root_id', json_extract(json, '$.root_id'),
            'maker_id', coalesce(json_extract(json, '$.set_by'), json_extract(json, '$.root_id')),
            'tracking_file', json_extract(json, '$.tracking_file')
        ),
        'tally', json_object(
            'last_run_id', json_extract(json, '$.last_run.id'),
            'last_done_id', CASE
                WHEN json_extract(json, '$.last_run.status') IN ('completed', 'failed', 'cancelled')
                THEN json_extract(json, '$.last_run.id') END,
            'stretch', json(CASE WHEN json_extract(json, '$.last_skip.id') IS NOT NULL THEN
                json_object(
                    'run_id', json_extract(json, '$.last_skip.id'),
                    'reason', CASE WHEN json_extract(json, '$.last_skip.card_id') IS NOT NULL
                        THEN json_extract(json, '$.last_skip.reason') END
                )
            END),
            'last_started_at', json_extract(json, '$.last_started_at'),
            'runs_done', json_extract(json, '$.runs_done'),
            'failure_streak', json_extract(json, '$.failure_streak'),
            'gate_fails', json_extract(json, '$.gate_fails'),
            'last_result', json_extract(json, '$.last_result'),
            'spend', json_extract(json, '$.spend')
        )
    )
), body)
FROM old_jobs ORDER BY position;

CREATE INDEX jobs_by_chat ON jobs (chat_id, active);
CREATE INDEX jobs_by_name ON jobs (name) WHERE name IS NOT NULL;
DROP TABLE armed_cards;
CREATE INDEX jobs_aside ON jobs (id) WHERE aside;

-- Runs get the columns by which they are found and added up across jobs.

-- Where `keep_runs` has deleted a job's last run, the job's own copy is the only one.
INSERT OR IGNORE INTO runs (id, job_id, tentative, finished_at, body)
SELECT json_extract(json, '$.last_run.id'), id, 1, 0, json_extract(json, '$.last_run')
FROM old_jobs WHERE NOT ended AND json_extract(json, '$.last_run.id') IS NOT NULL;

ALTER TABLE runs RENAME TO old_runs;
CREATE TABLE runs (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    job_id TEXT NOT NULL,
    project TEXT NOT NULL,
    status TEXT NOT NULL,
    -- 0 while it is tentative, and once it is kept only as its job's last run.
    listed INTEGER NOT NULL,
    finished_at REAL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cost REAL,
    body TEXT NOT NULL
);
INSERT INTO runs
SELECT seq, run.id, job_id,
    coalesce(json_extract(job.json, '$.project'), ''),
    coalesce(json_extract(run.json, '$.status'), ''),
    NOT tentative,
    finished_at,
    coalesce(json_extract(run.json, '$.usage.input_tokens'), 0),
    coalesce(json_extract(run.json, '$.usage.output_tokens'), 0),
    json_extract(run.json, '$.usage.cost'),
    CASE json_extract(run.json, '$.reason') WHEN 'the trigger''s condition was not met'
        THEN json_set(run.json, '$.cause', 'unmet') ELSE run.body END
FROM (SELECT *, CASE WHEN json_valid(body) THEN body END AS json FROM old_runs) AS run
LEFT JOIN old_jobs AS job ON job.id = job_id;
DROP TABLE old_runs;
DROP TABLE old_jobs;

CREATE INDEX runs_by_job ON runs (job_id, seq);
CREATE INDEX runs_by_project ON runs (project, seq);
CREATE INDEX runs_by_status ON runs (status, seq);
CREATE INDEX runs_by_finish ON runs (finished_at);

-- Usage limits that are being waited out. `model` is '*' for all of the account's.
CREATE TABLE holds (
    account TEXT NOT NULL,
    model TEXT NOT NULL,
    until REAL NOT NULL,
    PRIMARY KEY (account, model)
);
