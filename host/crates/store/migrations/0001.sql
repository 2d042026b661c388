-- Runs on SQLite and PostgreSQL. Times are milliseconds since the Unix epoch.

-- One row. Every change to tenants, keys or connections raises it, which tells running hosts to forget what they hold.
CREATE TABLE revision (value BIGINT NOT NULL);
INSERT INTO revision VALUES (0);

-- The one data key, wrapped by each master key that opens the database.
CREATE TABLE data_keys (name TEXT PRIMARY KEY, wrapped BYTEA NOT NULL);

-- A removed tenant keeps its row, without its name, so that its id is never used again.
CREATE TABLE tenants (id TEXT PRIMARY KEY, name TEXT UNIQUE, workspace TEXT, created_at BIGINT NOT NULL);

-- An admin key has no tenant.
CREATE TABLE api_keys (
    id TEXT PRIMARY KEY,
    tenant_id TEXT REFERENCES tenants,
    hash BYTEA NOT NULL UNIQUE,
    scope TEXT NOT NULL,
    label TEXT,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    revoked_at BIGINT
);
CREATE INDEX api_keys_by_tenant ON api_keys (tenant_id);

CREATE TABLE logins (id TEXT PRIMARY KEY, tenant_id TEXT NOT NULL REFERENCES tenants, sealed BYTEA NOT NULL);

CREATE TABLE connections (
    id TEXT PRIMARY KEY,
    tenant_id TEXT NOT NULL REFERENCES tenants,
    plugin TEXT NOT NULL,
    name TEXT NOT NULL,
    login_id TEXT NOT NULL REFERENCES logins,
    settings TEXT NOT NULL,
    version BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (tenant_id, plugin, name)
);

CREATE TABLE cache (
    key TEXT PRIMARY KEY,
    tenant_id TEXT NOT NULL REFERENCES tenants,
    size BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    value TEXT NOT NULL
);
CREATE INDEX cache_by_tenant ON cache (tenant_id, expires_at, size);

-- Work that only one process may do at a time.
CREATE TABLE leases (name TEXT PRIMARY KEY, holder TEXT NOT NULL, expires_at BIGINT NOT NULL);

CREATE TABLE kv (
    tenant_id TEXT NOT NULL REFERENCES tenants,
    plugin TEXT NOT NULL,
    key BYTEA NOT NULL,
    size BIGINT NOT NULL,
    value BYTEA NOT NULL,
    PRIMARY KEY (tenant_id, plugin, key)
);

-- The plugins that were last served, with their digests and grants, so that a change can be audited.
CREATE TABLE plugins (name TEXT PRIMARY KEY, facts TEXT NOT NULL);

-- Each writer's rows form a chain: a row's mac covers the mac before it.
CREATE TABLE audit (
    writer BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    time BIGINT NOT NULL,
    event TEXT NOT NULL,
    tenant TEXT,
    tool TEXT,
    request_id TEXT,
    key_id TEXT,
    plugin_digest TEXT,
    duration_us BIGINT,
    metadata TEXT NOT NULL,
    mac BYTEA NOT NULL,
    PRIMARY KEY (writer, seq)
);
CREATE INDEX audit_by_time ON audit (time, writer, seq);

-- The last row that retention removed from each chain, sealed so that nobody else can claim to have pruned.
CREATE TABLE audit_pruned (writer BIGINT PRIMARY KEY, seq BIGINT NOT NULL, mac BYTEA NOT NULL, seal BYTEA NOT NULL);
