-- One row for each lock that a holder has or waits for. Locks are in no backup.
CREATE TABLE lock_claims (
  team   TEXT NOT NULL,
  ticket BIGINT NOT NULL,
  record TEXT NOT NULL,
  PRIMARY KEY (team, ticket)
) {{clustered}};

-- What outlasts a team's claims: its counter, and its latest deadlocks.
CREATE TABLE lock_books (
  team   TEXT NOT NULL PRIMARY KEY,
  record TEXT NOT NULL
);

-- A team's own rows have agent 0 and no branch. A branch is a fork or a stage of one agent.
CREATE TABLE shared_state (
  agent_id BIGINT NOT NULL,
  branch   TEXT NOT NULL,
  team     TEXT NOT NULL,
  name     TEXT NOT NULL,
  record   TEXT NOT NULL,
  PRIMARY KEY (agent_id, branch, team, name)
);

-- The id under which each replica numbers its writes. It is in no backup, so a restored one takes a new id.
CREATE TABLE replicas (
  team   TEXT NOT NULL,
  branch TEXT NOT NULL,
  id     TEXT NOT NULL,
  PRIMARY KEY (team, branch)
) {{clustered}};

-- What stands for the pruned part of an agent's history, and how far pruning has come.
CREATE TABLE anchors (
  agent_id BIGINT NOT NULL PRIMARY KEY,
  record   TEXT NOT NULL
);

-- The actions that were still needed whole when pruning passed them.
CREATE TABLE spared (
  agent_id BIGINT NOT NULL,
  key      TEXT NOT NULL,
  PRIMARY KEY (agent_id, key)
) {{clustered}};
