-- Set once `db copy` has moved this database to another server. A moved database is refused.
ALTER TABLE revision ADD COLUMN moved_to TEXT;

-- The connection that a report was fetched with, so that the report goes when the connection does. It is empty for an
-- adapter that takes no connection, and null for a report that was cached before this column existed.
ALTER TABLE cache ADD COLUMN connection_id TEXT;

-- 1 if the host blanked a secret in the report.
ALTER TABLE cache ADD COLUMN is_blanked BIGINT NOT NULL DEFAULT 0;

-- For each tenant and plugin, at most one connection: the one that calls use when they name no account.
CREATE TABLE default_connections (connection_id TEXT PRIMARY KEY REFERENCES connections ON DELETE CASCADE);

INSERT INTO default_connections (connection_id)
SELECT id FROM connections AS own
WHERE name = 'default'
    OR NOT EXISTS (SELECT 1 FROM connections WHERE tenant_id = own.tenant_id AND plugin = own.plugin AND id <> own.id);
