-- Connections and stored values can belong to one user of a tenant. An empty `user_id` stands for the whole tenant.
-- The user is part of each table's key, which SQLite cannot alter, so the tables are made anew.
ALTER TABLE default_connections RENAME TO old_default_connections;
ALTER TABLE connections RENAME TO old_connections;
ALTER TABLE kv RENAME TO old_kv;

CREATE TABLE connections (
    id TEXT PRIMARY KEY,
    tenant_id TEXT NOT NULL REFERENCES tenants,
    user_id TEXT NOT NULL DEFAULT '',
    plugin TEXT NOT NULL,
    name TEXT NOT NULL,
    login_id TEXT NOT NULL REFERENCES logins,
    settings TEXT NOT NULL,
    version BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (tenant_id, user_id, plugin, name)
);
CREATE INDEX connections_by_login ON connections (login_id);
INSERT INTO connections (id, tenant_id, plugin, name, login_id, settings, version, updated_at)
SELECT id, tenant_id, plugin, name, login_id, settings, version, updated_at FROM old_connections;

CREATE TABLE default_connections (connection_id TEXT PRIMARY KEY REFERENCES connections ON DELETE CASCADE);
INSERT INTO default_connections (connection_id) SELECT connection_id FROM old_default_connections;

CREATE TABLE kv (
    tenant_id TEXT NOT NULL REFERENCES tenants,
    user_id TEXT NOT NULL DEFAULT '',
    plugin TEXT NOT NULL,
    key BYTEA NOT NULL,
    size BIGINT NOT NULL,
    value BYTEA NOT NULL,
    PRIMARY KEY (tenant_id, user_id, plugin, key)
);
INSERT INTO kv (tenant_id, plugin, key, size, value) SELECT tenant_id, plugin, key, size, value FROM old_kv;

DROP TABLE old_default_connections;
DROP TABLE old_connections;
DROP TABLE old_kv;

-- The user with whose own connection a report was fetched.
ALTER TABLE cache ADD COLUMN user_id TEXT;

-- The OAuth clients as which a tenant's sign-ins to a plugin are made. Each is good only for its `provider`.
CREATE TABLE oauth_clients (
    tenant_id TEXT NOT NULL REFERENCES tenants,
    plugin TEXT NOT NULL,
    provider TEXT NOT NULL,
    sealed BYTEA NOT NULL,
    PRIMARY KEY (tenant_id, plugin, provider)
);

-- The links that users were given, and the sign-ins that wait for a browser to come back.
CREATE TABLE pending_sign_ins (
    id TEXT PRIMARY KEY,
    tenant_id TEXT NOT NULL REFERENCES tenants,
    user_id TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    sealed BYTEA NOT NULL
);
CREATE INDEX pending_sign_ins_by_user ON pending_sign_ins (tenant_id, user_id, expires_at);
CREATE INDEX pending_sign_ins_by_expiry ON pending_sign_ins (expires_at);
