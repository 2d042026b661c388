-- A query can switch to any role that its account is a member of, so all of those count.
with roles as (
  select * from pg_catalog.pg_roles where pg_catalog.pg_has_role(session_user, oid, 'MEMBER')
), schemas as (
  select oid, nspname from pg_catalog.pg_namespace where nspname <> 'information_schema' and nspname !~ '^pg_'
)
select ability, pg_catalog.quote_ident(pg_catalog.current_database())
from (
  select 'has an administrator''s rights' as ability
  from roles
  where rolsuper or rolcreaterole or rolcreatedb or rolreplication
    or rolname in ('pg_write_all_data', 'pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program',
      'pg_signal_backend')
  union all
  select 'can change ' || c.oid::regclass::text
  from roles r, pg_catalog.pg_class c join schemas s on s.oid = c.relnamespace
  where case
    when c.relkind = 'S' then pg_catalog.has_sequence_privilege(r.oid, c.oid, 'USAGE, UPDATE')
    when c.relkind in ('r', 'p', 'v', 'f') then c.relowner = r.oid
      or pg_catalog.has_table_privilege(r.oid, c.oid, 'DELETE, TRUNCATE')
      or pg_catalog.has_any_column_privilege(r.oid, c.oid, 'INSERT, UPDATE')
  end
  union all
  -- Before version 15 everybody could create tables in `public`, which no query can make use of.
  select 'can create tables in ' || s.nspname
  from roles r, schemas s
  where pg_catalog.has_schema_privilege(r.oid, s.oid, 'CREATE')
    and not pg_catalog.has_schema_privilege('public', s.oid, 'CREATE')
) abilities
limit 1
