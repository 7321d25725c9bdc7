-- What a shared place holds of an agent's vault. The place is [checkpoints] to, as it was pinned.
CREATE TABLE shares (
  agent_id   BIGINT NOT NULL,
  place      TEXT NOT NULL,
  -- The folder there that is this record's alone.
  folder     TEXT NOT NULL,
  -- The generation grows when a bundle is forgotten, and the revision with every change.
  generation BIGINT NOT NULL,
  revision   BIGINT NOT NULL,
  PRIMARY KEY (agent_id, place)
);

CREATE TABLE share_bundles (
  agent_id BIGINT NOT NULL,
  place    TEXT NOT NULL,
  name     TEXT NOT NULL,
  bytes    BIGINT NOT NULL,
  -- For each blob, its ID and its tag.
  blobs    {{bytes}} NOT NULL,
  PRIMARY KEY (agent_id, place, name)
);

-- The trees and files of which every blob is there.
CREATE TABLE share_roots (
  agent_id BIGINT NOT NULL,
  place    TEXT NOT NULL,
  root     TEXT NOT NULL,
  PRIMARY KEY (agent_id, place, root)
);

-- The machine whose workspace is the agent's present one.
CREATE TABLE seats (
  agent_id BIGINT NOT NULL PRIMARY KEY,
  record   TEXT NOT NULL
);
