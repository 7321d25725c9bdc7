-- The console's logins and login links, by the SHA-256 of their secrets. They are in no backup.
-- token is the id of the one that a login rests on, and is empty for a link's.
CREATE TABLE logins (
  hash       TEXT PRIMARY KEY,
  token      TEXT NOT NULL,
  name       TEXT NOT NULL,
  expires_at BIGINT NOT NULL
) {{clustered}};

-- It leaves out the two events of an action that goes well, so that those cost no more to write.
CREATE INDEX events_of_note ON events (agent_id, kind, seq) WHERE kind NOT IN ('intent', 'outcome') OR state = 'unknown';
