-- As in an agent's store, with agent_id 0.
CREATE TABLE key_events (
  agent_id BIGINT NOT NULL,
  identity TEXT NOT NULL,
  seq      BIGINT NOT NULL,
  line     TEXT NOT NULL,
  PRIMARY KEY (agent_id, identity, seq)
);

CREATE TABLE accounts (
  identity TEXT NOT NULL PRIMARY KEY,
  record   TEXT NOT NULL
);

CREATE TABLE sessions (
  credential TEXT NOT NULL PRIMARY KEY,
  identity   TEXT NOT NULL,
  delegation TEXT NOT NULL,
  expires    BIGINT NOT NULL
);
CREATE INDEX sessions_by_identity ON sessions (identity, expires);

-- They are stored, so that a restart opens no window for a replay.
CREATE TABLE nonces (
  digest  {{bytes}} NOT NULL PRIMARY KEY,
  expires BIGINT NOT NULL
) {{clustered}};

-- size is 0 once the reader has taken it. The row stays for a while, so that a late copy is dropped.
CREATE TABLE mail (
  number    {{serial}},
  recipient TEXT NOT NULL,
  sender    TEXT NOT NULL,
  id        TEXT NOT NULL,
  try       BIGINT NOT NULL,
  size      BIGINT NOT NULL,
  expires   BIGINT NOT NULL,
  envelope  TEXT NOT NULL
);
CREATE UNIQUE INDEX mail_by_id ON mail (recipient, sender, id);
CREATE INDEX mail_waiting ON mail (recipient, number, sender, size) WHERE size > 0;
CREATE INDEX mail_by_expiry ON mail (expires);
