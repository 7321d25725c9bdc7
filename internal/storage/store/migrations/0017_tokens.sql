-- The API's tokens, by the SHA-256 of their secrets. They are in no backup, or a revoked one could come back.
CREATE TABLE tokens (
  id     TEXT PRIMARY KEY,
  hash   TEXT NOT NULL,
  record TEXT NOT NULL
) {{clustered}};
