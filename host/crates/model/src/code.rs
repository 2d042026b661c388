//! The error codes that the host gives. The manual's table of errors is made from the comments here.

word_enum! {
    /// What went wrong, as the `error` field of a reply has it.
    Code {
        /// The call's audit row could not be written, so its result was withheld. The host's log has the cause.
        AuditUnavailable = "audit_unavailable",
        /// The caller cancelled the call, or closed its connection.
        Cancelled = "cancelled",
        /// An upstream server has changed or dropped this tool since it was approved. Run `mortise upstream refresh`.
        DefinitionChanged = "definition_changed",
        /// The plugin tried something that it was not granted. The message has the command that grants it.
        Denied = "denied",
        /// The credential, the `Host` or the `Origin` is not allowed to do this. The message says which.
        Forbidden = "forbidden",
        /// The plugin held too many files or other handles open. Raise `limits.handles`.
        HandleLimit = "handle_limit",
        /// The host itself failed. Its log has the cause.
        Internal = "internal",
        /// The arguments do not fit the tool's schema, or name no account that exists. The message names each fault.
        InvalidArguments = "invalid_arguments",
        /// The plugin made a request that cannot be sent, such as one with a password in its URL.
        InvalidRequest = "invalid_request",
        /// The plugin's result breaks its output schema or MCP's shapes. Its author must mend that.
        InvalidResult = "invalid_result",
        /// The request's `requestState` was changed, has expired or was used before. Call again without it.
        InvalidState = "invalid_state",
        /// Another call changed a stored value that this one had read, and this one could not safely run again.
        KvConflict = "kv_conflict",
        /// The plugin's stored values are over `tenant.kv`, or a key is too long, or one call read too many keys.
        KvLimit = "kv_limit",
        /// The tool asks the person at the host's machine, so it works only through `mortise stdio` or `mortise call`.
        LocalOnly = "local_only",
        /// The plugin printed or logged too much. Raise `limits.logs`.
        LogLimit = "log_limit",
        /// The plugin needs more memory than it may have. Raise `limits.memory`, or `memory.budget` if the message says so.
        MemoryLimit = "memory_limit",
        /// The tool has a question that this client cannot be asked. `requiredCapabilities` says what it lacks.
        MissingCapability = "missing_capability",
        /// A request of the plugin's got no usable reply. The message has the cause.
        Network = "network",
        /// The client did not answer a question in time.
        NoAnswer = "no_answer",
        /// The plugin declares no way to try a connection.
        NoTest = "no_test",
        /// The tool needs a workspace, and the caller has none. The message says how to set one.
        NoWorkspace = "no_workspace",
        /// The tool needs the operator's yes, and did not get it.
        NotApproved = "not_approved",
        /// The tenant or the user has no connection to the plugin. The message has a link, or the `mortise connect` command.
        NotConnected = "not_connected",
        /// There is no such route or session.
        NotFound = "not_found",
        /// The plugin handed over too much at once. Raise `limits.output`.
        OutputLimit = "output_limit",
        /// The tenant or the host has too many calls or streams in progress, or the host is short of memory. Wait `retryAfterSeconds`.
        Overloaded = "overloaded",
        /// The plugin crashed. The host's log has what it printed, and its backtrace.
        PluginCrashed = "plugin_crashed",
        /// The plugin cannot be loaded, or lacks an export that its manifest needs. `mortise plugin check` says why.
        PluginError = "plugin_error",
        /// A command or an upstream server's process could not be started, or was lost.
        Process = "process",
        /// The tenant is over `tenant.rate`, or a platform wants a pause. Wait `retryAfterSeconds`.
        RateLimited = "rate_limited",
        /// The connection's credentials no longer work. The message has the `mortise connect` command to run.
        Reconnect = "reconnect",
        /// The plugin made too many requests in one call. Raise `limits.requests`.
        RequestLimit = "request_limit",
        /// A reply to the plugin's request was too large. Raise `limits.response`.
        ResponseLimit = "response_limit",
        /// An adapter's earlier pages became void twice in one report. Call again.
        Restart = "restart",
        /// A tenant's database refused a statement, or it is not of a kind that may run. `sqlState` has the server's code.
        Sql = "sql",
        /// A value is larger than the plugin's room in storage, or its folder is full. Raise `limits.storage` or
        /// `tenant.folder`.
        StorageLimit = "storage_limit",
        /// The plugin ran past `limits.timeout`, or the request's body arrived too slowly.
        Timeout = "timeout",
        /// The request's body is over `server.max_body`.
        TooLarge = "too_large",
        /// The plugin still had questions after 16 rounds.
        TooManyRounds = "too_many_rounds",
        /// The plugin reported an error of its own. A reply has the plugin's own code in place of this, if it gave one.
        ToolError = "tool_error",
        /// The credential is missing, unknown, expired or revoked, perhaps while the call waited for a person.
        Unauthorized = "unauthorized",
        /// The database or a granted folder could not be reached, or the host stopped during the call.
        Unavailable = "unavailable",
        /// There is no prompt of this name that the caller may use.
        UnknownPrompt = "unknown_prompt",
        /// A completion names no prompt or resource that the caller may use.
        UnknownReference = "unknown_reference",
        /// There is no resource at this URI that the caller may use.
        UnknownResource = "unknown_resource",
        /// The plugin of a connection that was to be tested is not loaded.
        UnknownPlugin = "unknown_plugin",
        /// There is no tool of this name that the caller may use.
        UnknownTool = "unknown_tool",
        /// The plugin asked for the date in a time zone that does not exist.
        UnknownZone = "unknown_zone",
        /// The account has no data of the kind that was asked for.
        Unsupported = "unsupported",
        /// This platform or account cannot serve the report. The message names the platforms that can.
        UnsupportedPlatform = "unsupported_platform",
        /// A platform, its token endpoint or an upstream server failed. The message has its answer.
        Upstream = "upstream",
    }
}
