-- A fork is not among the workspaces, so that nothing takes it for the agent's own.
-- A dropped one keeps its row: whatever still runs in its folder keeps its rules.
CREATE TABLE forks (
  seq      {{serial}},
  agent_id BIGINT NOT NULL,
  id       TEXT NOT NULL,
  machine  TEXT NOT NULL,
  folder   TEXT NOT NULL,
  record   TEXT NOT NULL
);
CREATE UNIQUE INDEX forks_by_id ON forks (agent_id, id);
CREATE INDEX forks_by_folder ON forks (folder, seq);
