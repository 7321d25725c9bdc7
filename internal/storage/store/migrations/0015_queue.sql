-- A team's queue. route, urgency and host repeat what the record holds, so that a claim need not read every task.
CREATE TABLE queue_tasks (
  team       TEXT NOT NULL,
  id         TEXT NOT NULL,
  state      TEXT NOT NULL,
  route      TEXT NOT NULL,
  urgency    BIGINT NOT NULL,
  added_at   BIGINT NOT NULL,
  expires_at BIGINT NOT NULL,
  host       TEXT NOT NULL,
  record     TEXT NOT NULL,
  PRIMARY KEY (team, id)
);
CREATE INDEX queue_tasks_in_order ON queue_tasks (team, state, route, urgency DESC, added_at);

CREATE TABLE queue_waits (
  team     TEXT NOT NULL,
  upstream TEXT NOT NULL,
  task     TEXT NOT NULL,
  PRIMARY KEY (team, upstream, task)
) {{clustered}};

-- A task's input is number 0, and its results count from 1.
CREATE TABLE queue_texts (
  team   TEXT NOT NULL,
  task   TEXT NOT NULL,
  number BIGINT NOT NULL,
  body   TEXT NOT NULL,
  PRIMARY KEY (team, task, number)
);

-- The breakers that are open for all of a team's gateways.
CREATE TABLE team_breakers (
  team     TEXT NOT NULL,
  endpoint TEXT NOT NULL,
  record   TEXT NOT NULL,
  PRIMARY KEY (team, endpoint)
) {{clustered}};
