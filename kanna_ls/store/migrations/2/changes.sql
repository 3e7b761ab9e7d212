CREATE TABLE changes (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    job_id TEXT,
    state TEXT NOT NULL,
    carried INTEGER NOT NULL,
    untold INTEGER NOT NULL,
    settled_at REAL,
    body TEXT NOT NULL
);
CREATE INDEX changes_by_project ON changes (project, seq);
CREATE INDEX changes_by_chat ON changes (chat_id, seq);
CREATE INDEX changes_by_job ON changes (job_id, state, seq) WHERE job_id IS NOT NULL;
CREATE INDEX changes_by_state ON changes (state, seq);
CREATE INDEX changes_by_settling ON changes (settled_at) WHERE settled_at IS NOT NULL;
CREATE INDEX changes_untold ON changes (chat_id) WHERE untold;

CREATE TABLE moves (stage TEXT PRIMARY KEY, body TEXT NOT NULL);

CREATE TABLE worktrees (job_id TEXT PRIMARY KEY, body TEXT NOT NULL);

-- `owner_id` is a run's or a chat's. It follows what the work `work_id` leaves.
CREATE TABLE placements (owner_id TEXT PRIMARY KEY, work_id TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX placements_by_work ON placements (work_id);
