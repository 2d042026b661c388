-- The key's own result budget in bytes, or 0 for none. Null leaves it to the client's name.
ALTER TABLE api_keys ADD COLUMN result_budget BIGINT;
-- 1 if its caller is listed a tool that searches, in place of all the others.
ALTER TABLE api_keys ADD COLUMN searches BIGINT NOT NULL DEFAULT 0;

-- The tenant that each recent revision was about, so that hosts forget only what they hold of that one.
CREATE TABLE changed_tenants (revision BIGINT PRIMARY KEY, tenant_id TEXT NOT NULL);

-- What replicas tell each other about clients' sessions. `last_note` is the number of the newest.
ALTER TABLE revision ADD COLUMN last_note BIGINT NOT NULL DEFAULT 0;
CREATE TABLE session_notes (
        tenant_id TEXT NOT NULL,
    session TEXT NOT NULL,
    topic TEXT NOT NULL,
    number BIGINT NOT NULL,
    writer TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    sealed BYTEA NOT NULL,
    PRIMARY KEY (session, topic)
);
CREATE INDEX session_notes_by_number ON session_notes (number);
CREATE INDEX session_notes_by_expiry ON session_notes (expires_at);
