-- An identity's latest score, with its countersignatures.
CREATE TABLE scores (
  identity TEXT NOT NULL PRIMARY KEY,
  record   TEXT NOT NULL
);
