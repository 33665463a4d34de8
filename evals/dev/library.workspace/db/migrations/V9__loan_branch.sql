ALTER TABLE loans ADD COLUMN branch text;
