-- The key's own result budget in bytes, or 0 for none. Null leaves it to the client's name.
ALTER TABLE api_keys ADD COLUMN result_budget BIGINT;
