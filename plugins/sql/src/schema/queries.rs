//! What each database is asked about its tables. Each gives the same columns, and only what the account may read.

pub struct Queries {
    /// Takes a part of a name, a limit and an offset. Gives each table's name, kind and comment.
    pub tables: &'static str,
    /// Takes an array of tables. Gives each column's table, name and type, 1 if it may be null, and its comment.
    pub columns: &'static str,
    /// Takes the same. Gives, for each column of each key: the table, the key's name and kind, the column, and the
    /// table and column that it refers to.
    pub keys: &'static str,
}

/// Names are as a statement must write them: in quotes if need be, and with a schema that is not in the search path.
pub const POSTGRES: Queries = Queries {
    tables: "select c.oid::regclass::text, case when c.relkind in ('v', 'm') then 'view' else 'table' end,
          obj_description(c.oid, 'pg_class')
        from pg_class c join pg_namespace n on n.oid = c.relnamespace
        where c.relkind in ('r', 'p', 'v', 'm', 'f') and not c.relispartition
          and n.nspname <> 'information_schema' and n.nspname !~ '^pg_'
          and has_schema_privilege(n.oid, 'USAGE') and has_any_column_privilege(c.oid, 'SELECT')
          and strpos(lower(c.oid::regclass::text), lower($1)) > 0
        order by n.nspname, c.relname limit $2 offset $3",
    columns: "select attrelid::regclass::text, quote_ident(attname), format_type(atttypid, atttypmod),
          (not attnotnull)::int, col_description(attrelid, attnum)
        from pg_attribute
        where attrelid = any($1::regclass[]) and attnum > 0 and not attisdropped
          and has_column_privilege(attrelid, attnum, 'SELECT')
        order by attrelid, attnum",
    keys: "select k.conrelid::regclass::text, k.conname,
          case k.contype when 'p' then 'primary' when 'u' then 'unique' else 'foreign' end,
          quote_ident(own.attname), nullif(k.confrelid, 0)::regclass::text, quote_ident(other.attname)
        from pg_constraint k cross join unnest(k.conkey, k.confkey) with ordinality as part(own, other, place)
          join pg_attribute own on own.attrelid = k.conrelid and own.attnum = part.own
          left join pg_attribute other on other.attrelid = k.confrelid and other.attnum = part.other
        where k.conrelid = any($1::regclass[]) and k.contype in ('p', 'u', 'f') and k.conparentid = 0
        order by 1, 3, 2, part.place",
};

pub const MYSQL: Queries = Queries {
    tables:
        "select table_name, if(table_type like '%VIEW', 'view', 'table'), if(table_type like '%VIEW', '', table_comment)
        from information_schema.tables
        where table_schema = database() and locate(lower($1), lower(convert(table_name using utf8mb4))) > 0
        order by cast(table_name as binary) limit $2 offset $3",
    columns: "select table_name, column_name, column_type, is_nullable = 'YES', column_comment
        from information_schema.columns
        where table_schema = database() and json_contains($1, json_quote(table_name))
        order by table_name, ordinal_position",
    keys: "select table_name, constraint_name,
          case when referenced_table_name is not null then 'foreign' when constraint_name = 'PRIMARY' then 'primary'
            else 'unique' end,
          column_name, referenced_table_name, referenced_column_name
        from information_schema.key_column_usage
        where table_schema = database() and json_contains($1, json_quote(table_name))
        order by 1, 3, 2, ordinal_position",
};

/// SQLite has no comments. A foreign key that names no column refers to the other table's primary key.
pub const SQLITE: Queries = Queries {
    tables: "select name, iif(type = 'view', 'view', 'table'), null
        from pragma_table_list
        where schema = 'main' and type <> 'shadow' and name not glob 'sqlite_*' and instr(lower(name), lower($1)) > 0
        order by name limit $2 offset $3",
    columns: "select t.value, c.name, c.type, not (c.\"notnull\" or c.pk > 0 and upper(c.type) = 'INTEGER'), null
        from json_each($1) t, pragma_table_xinfo(t.value) c
        where c.hidden <> 1
        order by t.key, c.cid",
    keys: "select own_table, id, kind, own, other_table, other from (
          select t.value as own_table, '' as id, 'primary' as kind, c.name as own, null as other_table, null as other,
            c.pk as place
          from json_each($1) t, pragma_table_info(t.value) c where c.pk > 0
          union all
          select t.value, i.name, 'unique', c.name, null, null, c.seqno
          from json_each($1) t, pragma_index_list(t.value) i, pragma_index_info(i.name) c where i.origin = 'u'
          union all
          select t.value, cast(k.id as text), 'foreign', k.\"from\", k.\"table\",
            coalesce(k.\"to\", (select name from pragma_table_info(k.\"table\") where pk = k.seq + 1)), k.seq
          from json_each($1) t, pragma_foreign_key_list(t.value) k
        )
        order by own_table, kind, id, place",
};
