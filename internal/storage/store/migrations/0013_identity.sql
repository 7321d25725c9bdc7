-- Nothing here is secret: keys are in a folder of their own.
CREATE TABLE identities (
  agent_id BIGINT NOT NULL PRIMARY KEY,
  record   TEXT NOT NULL
);

-- The agent's own key log, and those of its peers.
CREATE TABLE key_events (
  agent_id BIGINT NOT NULL,
  identity TEXT NOT NULL,
  seq      BIGINT NOT NULL,
  line     TEXT NOT NULL,
  PRIMARY KEY (agent_id, identity, seq)
);

-- What is known of an identity beside its log. A peer is one that mail has gone to or come from.
CREATE TABLE dossiers (
  agent_id BIGINT NOT NULL,
  identity TEXT NOT NULL,
  peer     BIGINT NOT NULL,
  record   TEXT NOT NULL,
  PRIMARY KEY (agent_id, identity)
);

-- The signatures that the next key event is to list.
CREATE TABLE signatures (
  agent_id BIGINT NOT NULL,
  tag      TEXT NOT NULL,
  PRIMARY KEY (agent_id, tag)
) {{clustered}};

CREATE TABLE relays (
  agent_id BIGINT NOT NULL,
  url      TEXT NOT NULL,
  record   TEXT NOT NULL,
  PRIMARY KEY (agent_id, url)
);

-- turn is a message's place in the queue, which each relay follows. It is 0 once the message has ended.
CREATE TABLE mail_out (
  agent_id BIGINT NOT NULL,
  id       TEXT NOT NULL,
  turn     BIGINT NOT NULL,
  due      BIGINT NOT NULL,
  record   TEXT NOT NULL,
  PRIMARY KEY (agent_id, id)
);
CREATE INDEX mail_out_by_turn ON mail_out (agent_id, turn) WHERE turn > 0;
CREATE INDEX mail_out_by_due ON mail_out (agent_id, due) WHERE turn > 0;

CREATE TABLE mail_in (
  agent_id BIGINT NOT NULL,
  number   BIGINT NOT NULL,
  sender   TEXT NOT NULL,
  id       TEXT NOT NULL,
  at       BIGINT NOT NULL,
  record   TEXT NOT NULL,
  PRIMARY KEY (agent_id, number)
);
CREATE UNIQUE INDEX mail_in_by_id ON mail_in (agent_id, sender, id);
CREATE INDEX mail_in_by_age ON mail_in (agent_id, at);

CREATE TABLE mail_counters (
  agent_id BIGINT NOT NULL PRIMARY KEY,
  record   TEXT NOT NULL
);
