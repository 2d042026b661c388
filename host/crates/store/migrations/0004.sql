-- The person whom a key stands for, and their groups as a JSON list.
ALTER TABLE api_keys ADD COLUMN user_id TEXT;
ALTER TABLE api_keys ADD COLUMN user_groups TEXT NOT NULL DEFAULT '[]';
-- The accounts that a key may use, as a JSON list of globs.
ALTER TABLE api_keys ADD COLUMN accounts TEXT NOT NULL DEFAULT '["*"]';
-- What an admin key may do in the console.
ALTER TABLE api_keys ADD COLUMN role TEXT NOT NULL DEFAULT 'admin';

-- The person who called or made the change: their id, and their name at that time.
ALTER TABLE audit ADD COLUMN user_id TEXT;
ALTER TABLE audit ADD COLUMN user_name TEXT;
