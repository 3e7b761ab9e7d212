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
