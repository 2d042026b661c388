-- A compact copy of the tool calls among one chain's audit rows from `first_seq` to `last_seq`, for the console's
-- figures. A server makes these behind the log's writer, for older rows too. Any of them may be deleted.
CREATE TABLE audit_summaries (
    writer BIGINT NOT NULL,
    first_seq BIGINT NOT NULL,
    last_seq BIGINT NOT NULL,
    -- The second of its latest call, since the Unix epoch, or -1 if it has none.
    last_second BIGINT NOT NULL,
    calls BYTEA NOT NULL,
    PRIMARY KEY (writer, first_seq)
);
-- Decompressing summaries would take longer than counting them.
-- PostgreSQL only: ALTER TABLE audit_summaries ALTER COLUMN calls SET STORAGE EXTERNAL;
