-- Format 2 ran a check in what the agent had left behind, so one that passed is only `unproven`.
CREATE TEMP TABLE verdicts AS
SELECT 0 AS passed, '{"verdict":"failed"}' AS body
UNION ALL SELECT 1, json_object('verdict', 'unproven', 'reasons', json_array(
    'kanna-ls 0.2.0 checked it in the agent''s own folder, and with the agent''s own tests.'
));

UPDATE changes SET body = json_set(
    json_remove(body, '$.run_result.verified', '$.run_result.output'),
    '$.run_result.check', json_set(
        (SELECT body FROM verdicts WHERE passed = json_extract(changes.body, '$.run_result.verified')),
        '$.output', coalesce(json_extract(body, '$.run_result.output'), '')
    )
) WHERE CASE WHEN json_valid(body) THEN json_extract(body, '$.run_result.verified') END IS NOT NULL;

UPDATE runs SET body = json_set(
    json_remove(body, '$.verification'),
    '$.check', json_patch(
        json_remove(json_extract(body, '$.verification'), '$.passed'),
        (SELECT body FROM verdicts WHERE passed = json_extract(runs.body, '$.verification.passed'))
    )
) WHERE CASE WHEN json_valid(body) THEN json_type(body, '$.verification') END = 'object';

-- A run that waits for its next round has only failed so far.
UPDATE runs SET body = json_set(
    json_remove(body, '$.checkpoint.verification'),
    '$.checkpoint.check', json_set(
        json_remove(json_extract(body, '$.checkpoint.verification'), '$.passed'),
        '$.verdict', 'failed'
    )
) WHERE CASE WHEN json_valid(body) THEN json_type(body, '$.checkpoint.verification') END = 'object';

DROP TABLE verdicts;
