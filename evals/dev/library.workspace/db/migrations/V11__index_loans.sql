CREATE INDEX ON loans (branch);
