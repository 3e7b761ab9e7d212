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
