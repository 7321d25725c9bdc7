-- Words in double braces are the types and options that differ by dialect.
-- Times are microseconds since the Unix epoch.

-- Every decision reads revision and pause, so they come before the long column.
CREATE TABLE agents (
  id       {{serial}},
  name     TEXT NOT NULL UNIQUE,
  revision BIGINT NOT NULL DEFAULT 1,
  pause    TEXT NOT NULL DEFAULT '',
  pinned   TEXT NOT NULL
);

-- machine names a state folder, and is empty in SQLite.
CREATE TABLE workspaces (
  machine  TEXT NOT NULL,
  folder   TEXT NOT NULL,
  agent_id BIGINT NOT NULL,
  PRIMARY KEY (machine, folder)
) {{clustered}};
CREATE INDEX workspaces_by_agent ON workspaces (agent_id);

CREATE TABLE leases (
  agent_id   BIGINT PRIMARY KEY,
  epoch      BIGINT NOT NULL,
  phase      TEXT NOT NULL,
  expires_at BIGINT NOT NULL,
  task       TEXT NOT NULL,
  holder     TEXT NOT NULL
) {{clustered}};

-- The latest attempt lives in record, and the output comes last, so that the
-- common commit touches few pages and a listing reads no output.
CREATE TABLE actions (
  id         {{serial}},
  agent_id   BIGINT NOT NULL,
  key        TEXT NOT NULL,
  kind       TEXT NOT NULL,
  state      TEXT NOT NULL,
  name       TEXT NOT NULL,
  target     TEXT NOT NULL,
  task       TEXT NOT NULL,
  last_event BIGINT NOT NULL,
  shown_in   TEXT NOT NULL,
  record     TEXT NOT NULL,
  output     {{bytes}}
);
CREATE UNIQUE INDEX actions_by_key ON actions (agent_id, key);
CREATE INDEX actions_by_state ON actions (agent_id, kind, state, id);
CREATE INDEX actions_by_effect ON actions (agent_id, name, target, id) WHERE name <> '' AND kind <> 'watched';
CREATE INDEX actions_by_task ON actions (agent_id, task, id) WHERE task <> '' AND kind <> 'watched';

-- Attempts that a later one has replaced.
CREATE TABLE attempts (
  action_id BIGINT NOT NULL,
  number    BIGINT NOT NULL,
  record    TEXT NOT NULL,
  PRIMARY KEY (action_id, number)
) {{clustered}};

CREATE TABLE evidence (
  action_id BIGINT NOT NULL,
  event     BIGINT NOT NULL,
  attempt   BIGINT NOT NULL,
  at        BIGINT NOT NULL,
  source    TEXT NOT NULL,
  finding   TEXT NOT NULL,
  detail    TEXT NOT NULL,
  PRIMARY KEY (action_id, event)
) {{clustered}};

-- One chain an agent. previous links the events of one action.
CREATE TABLE events (
  agent_id BIGINT NOT NULL,
  seq      BIGINT NOT NULL,
  at       BIGINT NOT NULL,
  kind     TEXT NOT NULL,
  key      TEXT NOT NULL,
  state    TEXT NOT NULL,
  task     TEXT NOT NULL,
  epoch    BIGINT NOT NULL,
  previous BIGINT NOT NULL,
  detail   TEXT NOT NULL,
  hash     {{bytes}} NOT NULL,
  PRIMARY KEY (agent_id, seq)
) {{clustered}};

CREATE TABLE tasks (
  agent_id     BIGINT NOT NULL,
  id           TEXT NOT NULL,
  origin       TEXT NOT NULL,
  status       TEXT NOT NULL,
  conversation TEXT NOT NULL,
  created_at   BIGINT NOT NULL,
  parent       TEXT NOT NULL,
  undoing      BIGINT NOT NULL,
  scope        TEXT NOT NULL,
  goal         TEXT NOT NULL,
  plan         TEXT NOT NULL,
  tier         BIGINT NOT NULL DEFAULT 0, -- these two are drawn from plan, for the indexes
  urgent_since BIGINT NOT NULL DEFAULT 0,
  PRIMARY KEY (agent_id, id)
);
CREATE INDEX tasks_by_status ON tasks (agent_id, status, origin, created_at);
CREATE INDEX tasks_by_parent ON tasks (agent_id, parent, status, created_at) WHERE parent <> '';
CREATE INDEX tasks_by_tier ON tasks (agent_id, tier, created_at) WHERE tier > 0;
CREATE INDEX tasks_by_urgency ON tasks (agent_id, urgent_since) WHERE urgent_since > 0;

-- id is the seq of the note's event. shelf says where a brief finds it, and is empty once it is withdrawn.
CREATE TABLE notes (
  agent_id BIGINT NOT NULL,
  id       BIGINT NOT NULL,
  shelf    TEXT NOT NULL,
  task     TEXT NOT NULL,
  record   TEXT NOT NULL,
  PRIMARY KEY (agent_id, id)
);
CREATE INDEX notes_by_shelf ON notes (agent_id, shelf, id);
CREATE INDEX notes_by_task ON notes (agent_id, task, id) WHERE task <> '';

-- subject says what is asked, so that nothing is asked twice. holds names the
-- action that may not run without a yes.
CREATE TABLE escalations (
  agent_id  BIGINT NOT NULL,
  id        TEXT NOT NULL,
  subject   TEXT NOT NULL,
  holds     TEXT NOT NULL,
  raised_at BIGINT NOT NULL,
  closed_at BIGINT,
  record    TEXT NOT NULL,
  PRIMARY KEY (agent_id, id)
);
CREATE INDEX escalations_by_state ON escalations (agent_id, closed_at, raised_at);
CREATE INDEX escalations_by_subject ON escalations (agent_id, subject, raised_at);
CREATE INDEX escalations_holding ON escalations (agent_id, holds) WHERE holds <> '';

-- live_until is the expiry, or 0 once the grant is spent or revoked.
CREATE TABLE grants (
  agent_id   BIGINT NOT NULL,
  id         TEXT NOT NULL,
  subject    TEXT NOT NULL,
  task       TEXT NOT NULL,
  live_until BIGINT NOT NULL,
  target     TEXT NOT NULL,
  record     TEXT NOT NULL,
  PRIMARY KEY (agent_id, id)
);
CREATE INDEX grants_by_subject ON grants (agent_id, subject, task, live_until);
CREATE INDEX grants_by_life ON grants (agent_id, live_until);

-- One row for each dispatch of an action that has a limit.
CREATE TABLE tallies (
  agent_id BIGINT NOT NULL,
  key      TEXT NOT NULL,
  attempt  BIGINT NOT NULL,
  action   TEXT NOT NULL,
  task     TEXT NOT NULL,
  at       BIGINT NOT NULL
);
CREATE INDEX tallies_by_key ON tallies (agent_id, key);
CREATE INDEX tallies_by_time ON tallies (agent_id, action, at);
CREATE INDEX tallies_by_task ON tallies (agent_id, action, task);

-- sent_at is 0 until a channel has taken the message.
CREATE TABLE outbox (
  id       {{serial}},
  agent_id BIGINT NOT NULL,
  channel  TEXT NOT NULL,
  sent_at  BIGINT NOT NULL,
  record   TEXT NOT NULL
);
CREATE INDEX outbox_by_state ON outbox (agent_id, sent_at, channel, id);

-- A link's token is a secret, so only its hash is kept.
CREATE TABLE links (
  agent_id   BIGINT NOT NULL,
  hash       TEXT NOT NULL,
  escalation TEXT NOT NULL,
  channel    TEXT NOT NULL,
  expires_at BIGINT NOT NULL,
  PRIMARY KEY (agent_id, hash)
) {{clustered}};

CREATE TABLE conversations (
  agent_id BIGINT NOT NULL,
  id       TEXT NOT NULL,
  record   TEXT NOT NULL,
  PRIMARY KEY (agent_id, id)
) {{clustered}};

-- The processes of hooked hosts. What they start is an agent, not a person.
CREATE TABLE hosts (
  process TEXT PRIMARY KEY,
  caller  TEXT NOT NULL DEFAULT '' -- the conversation that last called a tool of backstay's
) {{clustered}};
