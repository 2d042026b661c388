use serde_json::json;

use super::{builder, push};

builder! {
    /// What a plugin asks for. A call gets the part of it that the operator granted.
    Permissions
}

impl Default for Permissions {
    fn default() -> Self {
        Self(json!({}))
    }
}

impl Permissions {
    /// Requests to an origin: `https://api.example.com`, or `https://*.example.com`. It may name methods and a path, as
    /// in `GET,POST https://api.example.com/v1/**`.
    pub fn http(self, origin: &str) -> Self {
        self.push("http", origin)
    }

    /// Datasets, such as `ads/*`.
    pub fn datasets(self, pattern: &str) -> Self {
        self.push("datasets", pattern)
    }

    /// Reading the tenant's workspace.
    pub fn read_workspace(self) -> Self {
        self.set("workspace", "read")
    }

    /// Reading and writing the tenant's workspace.
    pub fn write_workspace(self) -> Self {
        self.set("workspace", "write")
    }

    /// Queries on the tenant's database. `mortise connect` then asks for its URL.
    pub fn read_sql(self) -> Self {
        self.set("sql", "read")
    }

    /// Queries and writes on the tenant's database.
    pub fn write_sql(self) -> Self {
        self.set("sql", "write")
    }

    /// Reading a folder of the operator's choice, mounted at `/mnt/NAME`.
    pub fn read_folder(self, name: &str) -> Self {
        self.folder(name, "read")
    }

    /// Reading and writing a folder mounted at `/mnt/NAME`. Each tenant has its own.
    pub fn write_folder(self, name: &str) -> Self {
        self.folder(name, "write")
    }

    /// An environment variable of the host's.
    pub fn env(self, name: &str) -> Self {
        self.push("env", name)
    }

    /// Commands that match a pattern of words, such as `npm run <name> -- ...`.
    ///
    /// - `<name>` is one plain name: letters, digits and `_ : . @ + -`, starting with a letter, a digit, `_` or `@`. So
    ///   it is never an option or a path.
    /// - `*` is any text within a word, an option too.
    /// - A last word `...` is any further words, or none.
    ///
    /// To let an operator allow other commands, ask for `...` as an optional permission.
    pub fn command(self, pattern: &str) -> Self {
        self.push("commands", pattern)
    }

    /// Asking the person at the host's machine. Only local callers are offered such a plugin, unless it lists this among
    /// its optional permissions too.
    pub fn approval(self) -> Self {
        self.set("approval", true)
    }

    /// Listing the caller's accounts, and running the plugin's `account_reports` on them. See [`crate::platform`].
    pub fn accounts(self) -> Self {
        self.set("accounts", true)
    }

    /// Learning which user calls. See [`crate::context::user`].
    pub fn user(self) -> Self {
        self.set("user", true)
    }

    fn push(mut self, key: &str, item: &str) -> Self {
        push(&mut self.0, key, item);
        self
    }

    fn folder(mut self, name: &str, access: &str) -> Self {
        self.0["folders"][name] = access.into();
        self
    }
}

builder! {
    /// Limits that a plugin suggests in place of the host's. They apply once the operator grants them.
    Limits
}

impl Default for Limits {
    fn default() -> Self {
        Self(json!({}))
    }
}

impl Limits {
    /// The length of a call, such as `2m`. The default is 30 seconds.
    pub fn timeout(self, duration: &str) -> Self {
        self.set("timeout", duration)
    }

    /// The sandbox's memory, such as `512 MiB`. The default is 256 MiB.
    pub fn memory(self, size: &str) -> Self {
        self.set("memory", size)
    }

    /// The size of a result or of a page. The default is 8 MiB.
    pub fn output(self, size: &str) -> Self {
        self.set("output", size)
    }

    /// The size of an HTTP reply. The default is 32 MiB.
    pub fn response(self, size: &str) -> Self {
        self.set("response", size)
    }

    /// What a call may print, log and report as progress. The default is 1 MiB.
    pub fn logs(self, size: &str) -> Self {
        self.set("logs", size)
    }

    /// Room in [`crate::storage`], for each tenant. The default is none.
    pub fn storage(self, size: &str) -> Self {
        self.set("storage", size)
    }

    /// HTTP requests, statements, pages, commands and `kv` writes in one call. The default is 200.
    pub fn requests(self, count: u32) -> Self {
        self.set("requests", count)
    }

    /// Files and other handles open at once. The default is 256.
    pub fn handles(self, count: u32) -> Self {
        self.set("handles", count)
    }
}
