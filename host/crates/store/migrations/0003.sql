-- The key's own result budget in bytes, or 0 for none. Null leaves it to the client's name.
ALTER TABLE api_keys ADD COLUMN result_budget BIGINT;
-- 1 if its caller is listed a tool that searches, in place of all the others.
ALTER TABLE api_keys ADD COLUMN searches BIGINT NOT NULL DEFAULT 0;
