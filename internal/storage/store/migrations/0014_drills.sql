-- One result of one drill. event is that of the report which it came in.
CREATE TABLE drill_results (
  agent_id BIGINT NOT NULL,
  name     TEXT NOT NULL,
  event    BIGINT NOT NULL,
  record   TEXT NOT NULL,
  PRIMARY KEY (agent_id, name, event)
);

-- What has really gone wrong, so that a score need not read the history.
CREATE TABLE incidents (
  agent_id BIGINT NOT NULL,
  kind     TEXT NOT NULL,
  subject  TEXT NOT NULL,
  at       BIGINT NOT NULL,
  ending   TEXT NOT NULL,
  PRIMARY KEY (agent_id, kind, subject)
) {{clustered}};
CREATE INDEX incidents_by_age ON incidents (agent_id, at, ending);
