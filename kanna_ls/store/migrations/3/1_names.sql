-- Renamed fields. Inside a JSON string a quote is escaped, so these patterns match only keys.
UPDATE jobs SET body = replace(replace(body, '"tally":', '"stats":'), '"stretch":', '"skip_group":');

UPDATE runs
SET body = replace(replace(body, '"progress":', '"checkpoint":'), '"gated":', '"trigger_result":')
WHERE finished_at IS NULL;

UPDATE changes SET body = replace(replace(replace(
    body, '"author":', '"origin":'), '"contents":', '"diff_stat":'), '"verdict":', '"run_result":');

UPDATE worktrees
SET body = replace(replace(body, '"author":', '"origin":'), '"floor":', '"base_tree":');

UPDATE placements SET body = replace(body, '"floor":', '"base_tree":');

UPDATE changes SET body = replace(replace(
    body, '"untold":', '"model_not_notified":'), '"carried":', '"awaits_base":');
ALTER TABLE changes RENAME COLUMN untold TO model_not_notified;
ALTER TABLE changes RENAME COLUMN carried TO awaits_base;

UPDATE moves SET body = replace(body, '"stage":', '"folder":');
ALTER TABLE moves RENAME COLUMN stage TO folder;
ALTER TABLE moves RENAME TO apply_journals;
