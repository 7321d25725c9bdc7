-- The conversations that the loop guard has paused. A row goes when a person lets it go on.
CREATE TABLE loop_pauses (
  agent_id     BIGINT NOT NULL,
  conversation TEXT NOT NULL,
  record       TEXT NOT NULL,
  PRIMARY KEY (agent_id, conversation)
) {{clustered}};

-- One use of a ladder. subject is a digest of the ladder's name and the input, and key is empty if none was given.
CREATE TABLE climbs (
  agent_id BIGINT NOT NULL,
  id       TEXT NOT NULL,
  subject  TEXT NOT NULL,
  key      TEXT NOT NULL,
  state    TEXT NOT NULL,
  event    BIGINT NOT NULL,
  record   TEXT NOT NULL,
  PRIMARY KEY (agent_id, id)
);
CREATE INDEX climbs_by_subject ON climbs (agent_id, subject, state, event);
CREATE UNIQUE INDEX climbs_by_key ON climbs (agent_id, key) WHERE key <> '';
CREATE INDEX climbs_open ON climbs (agent_id, event) WHERE state = 'open';
