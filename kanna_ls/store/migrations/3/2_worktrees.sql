-- A folder has an id of its own, since one of a pool passes from job to job.
ALTER TABLE worktrees RENAME TO old_worktrees;
-- `pool` is the top of the checkout whose pool holds the folder.
CREATE TABLE worktrees (id TEXT PRIMARY KEY, job_id TEXT NOT NULL, pool TEXT, body TEXT NOT NULL);
INSERT INTO worktrees
SELECT job_id, job_id, NULL, json_remove(json_set(body, '$.id', job_id), '$.set_up', '$.retired')
FROM old_worktrees WHERE json_valid(body);
DROP TABLE old_worktrees;
CREATE INDEX worktrees_by_job ON worktrees (job_id);
CREATE INDEX worktrees_by_pool ON worktrees (pool) WHERE pool IS NOT NULL;

ALTER TABLE placements RENAME TO bindings;
