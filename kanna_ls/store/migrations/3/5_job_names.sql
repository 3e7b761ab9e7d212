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
