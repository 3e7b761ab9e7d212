-- A job that a file armed before jobs had names is named by its heading, if that is valid and free.
WITH readable AS (
    SELECT rowid AS position, id, name, CASE WHEN json_valid(body) THEN body END AS json
    FROM jobs WHERE NOT ended
), live AS (
    SELECT *, json_extract(json, '$.project') AS project,
        json_extract(json, '$.origin.block') AS heading,
        job_name_key(CAST(json_extract(json, '$.origin.block') AS BLOB)) AS key
    FROM readable
), named AS (
    SELECT id, heading, key, min(position) FROM live
    WHERE name IS NULL AND key IS NOT NULL AND json_extract(json, '$.origin.file') IS NOT NULL
        AND (project, key) NOT IN (
            SELECT project, name FROM live WHERE name IS NOT NULL AND project IS NOT NULL
        )
    GROUP BY project, key
)
UPDATE jobs SET name = key, body = json_set(body, '$.name', heading)
FROM named WHERE jobs.id = named.id;

-- The default level was `auto`, and was left out. Every job keeps what it had.
UPDATE jobs SET body = json_insert(body, '$.origin.permissions', 'auto') WHERE json_valid(body);

CREATE TEMP TABLE typed_jobs AS
SELECT id FROM jobs WHERE CASE WHEN json_valid(body) THEN
    json_extract(body, '$.kind') = 'cron'
    AND json_extract(body, '$.origin.permissions') = 'auto'
    AND json_extract(body, '$.origin.maker_id') IS NULL
END;

-- A line that uses a model now says so, where its user can see it and take it out.
UPDATE jobs SET body = json_insert(body, '$.spec.options.permissions', 'auto')
WHERE CASE WHEN id IN typed_jobs THEN
    json_extract(body, '$.spec.instruction') != '' OR json_extract(body, '$.spec.options.goal')
END;

UPDATE jobs
SET body = json_set(body, '$.origin.permissions', 'ask', '$.origin.is_typed', json('true'))
WHERE id IN typed_jobs;

DROP TABLE typed_jobs;
