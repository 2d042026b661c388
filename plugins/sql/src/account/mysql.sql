select ability, concat('`', replace(database(), '`', '``'), '`')
from (
  select concat('has the privilege ', privilege_type) as ability
  from (
    select grantee, privilege_type from information_schema.user_privileges
    union all select grantee, privilege_type from information_schema.schema_privileges
    union all select grantee, privilege_type from information_schema.table_privileges
    union all select grantee, privilege_type from information_schema.column_privileges
  ) granted
  where replace(grantee, '''', '') = replace(current_user(), '''', '')
    and privilege_type not in ('USAGE', 'SELECT', 'SHOW VIEW', 'SHOW DATABASES')
  union all
  -- Those tables leave out what comes from a role, and from MariaDB's PUBLIC.
  select 'has a role, whose privileges cannot be checked' from dual where coalesce(current_role(), 'NONE') <> 'NONE'
  union all
  select concat('can change ', table_name)
  from information_schema.columns
  where table_schema = database() and (privileges like '%insert%' or privileges like '%update%')
) abilities
limit 1
