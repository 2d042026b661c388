#include <dirent.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "json.h"
#include "plugin.h"

typedef mortise_plugin_types_reply_t reply;
typedef mortise_plugin_types_failure_t failure;

// The bindings free whatever an export returns, so each string is a copy.
static plugin_string_t string(const char *text) { return (plugin_string_t){(uint8_t *)strdup(text), strlen(text)}; }

static bool succeed(reply *out, const char *value) {
    *out = (reply){.tag = MORTISE_PLUGIN_TYPES_REPLY_VALUE, .val.value = string(value)};
    return true;
}

static bool fail(failure *error, const char *code, const char *message) {
    *error = (failure){.code = string(code), .message = string(message)};
    return false;
}

static bool greet(json arguments, reply *out, failure *error) {
    const char *name = json_text(json_get(arguments, "name"));
    if (!*name) return fail(error, "invalid_arguments", "Give a name to greet.");
    const char *text = format("Hello, %s%c", name, json_is_true(json_get(arguments, "excited")) ? '!' : '.');
    return succeed(out, format(JSON({"text": %s}), json_quote(text)));
}

static bool download(json arguments, reply *out, failure *error) {
    const char *url = json_text(json_get(arguments, "url"));
    mortise_plugin_http_request_t request = {.method = string("GET"), .url = string(url)};
    mortise_plugin_http_response_t response;
    if (!mortise_plugin_http_send(&request, &response, error)) return false;
    return succeed(out, json_quote(format("%d %s", response.status, text_of(response.body.ptr, response.body.len))));
}

static bool count_visit(reply *out, failure *error) {
    plugin_string_t key = string("visits");
    plugin_option_list_u8_t stored;
    if (!mortise_plugin_kv_get(&key, &stored, error)) return false;
    char *visits = format("%d", (stored.is_some ? atoi(text_of(stored.val.ptr, stored.val.len)) : 0) + 1);
    plugin_list_u8_t value = {(uint8_t *)visits, strlen(visits)};
    return mortise_plugin_kv_set(&key, &value, error) && succeed(out, visits);
}

static bool first_lines(reply *out, failure *error) {
    plugin_string_t workspace;
    if (!mortise_plugin_context_workspace(&workspace, error)) return false;
    const char *path = text_of(workspace.ptr, workspace.len), *members = "";
    DIR *folder = opendir(path);
    if (!folder) return fail(error, "not_found", "The workspace cannot be listed.");
    for (struct dirent *entry; (entry = readdir(folder));) {
        FILE *file = fnmatch("*.txt", entry->d_name, 0) ? NULL : fopen(format("%s/%s", path, entry->d_name), "r");
        if (!file) continue;
        char *line = NULL;
        size_t room = 0;
        if (getline(&line, &room, file) < 0) line = strdup("");
        fclose(file);
        line[strcspn(line, "\n")] = 0;
        members = format("%s%s%s: %s", members, *members ? ", " : "", json_quote(entry->d_name), json_quote(line));
    }
    return succeed(out, format("{%s}", members));
}

static bool swap_note(json arguments, reply *out, failure *error) {
    plugin_string_t key = string("note"), note = string(json_text(json_get(arguments, "note")));
    plugin_option_list_u8_t before;
    if (!mortise_plugin_storage_get(&key, &before, error)) return false;
    if (!mortise_plugin_storage_set(&key, &(plugin_list_u8_t){note.ptr, note.len}, error)) return false;
    if (!before.is_some) return succeed(out, json_quote(""));
    uint64_t budget;
    if (mortise_plugin_context_result_budget(&budget) && budget < before.val.len) before.val.len = budget;
    return succeed(out, json_quote(text_of(before.val.ptr, before.val.len)));
}

static bool customers_in(json arguments, reply *out, failure *error) {
    plugin_string_t statement = string("select name from customers where city = $1"), options = string("{}"), found;
    plugin_string_t parameters = string(format("[%s]", json_source(json_get(arguments, "city"))));
    if (!mortise_plugin_sql_run(&statement, &parameters, &options, &found, error)) return false;
    const char *names = "";
    for (json row = json_first(json_get(json_parse(found.ptr, found.len), "rows")); row.at; row = json_next(row)) {
        names = format("%s%s%s", names, *names ? "," : "", json_source(json_first(row)));
    }
    return succeed(out, format("[%s]", names));
}

static bool work(json arguments, reply *out) {
    double steps = json_number(json_get(arguments, "steps"));
    for (int step = 1; step <= steps; step++) mortise_plugin_context_progress(step, &steps, NULL);
    return succeed(out, json_quote("done"));
}

static bool interview(reply *out) {
    plugin_string_t id = string("person"), text;
    if (!mortise_plugin_context_answer(&id, &text)) {
        *out = (reply){.tag = MORTISE_PLUGIN_TYPES_REPLY_NEEDS_INPUT};
        out->val.needs_input = (mortise_plugin_types_input_request_t){.questions = string(JSON({
            "person": {"method": "elicitation/create", "params": {
                "mode": "form",
                "message": "What is your name?",
                "requestedSchema": {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
            }}
        }))};
        return true;
    }
    const char *name = json_text(json_get(json_get(json_parse(text.ptr, text.len), "content"), "name"));
    return succeed(out, json_quote(format("Welcome, %s.", *name ? name : "stranger")));
}

__attribute__((noinline)) static bool light_the_fuse(void) {
    fputs("the fuse was lit\n", stderr);
    abort();
}

void exports_mortise_plugin_manifest_describe(plugin_string_t *manifest) {
    *manifest = string(JSON({
        "name": "tour",
        "version": "0.1.0",
        "permissions": {"http": ["https://api.example.com"]},
        "optionalPermissions": {"sql": "read", "workspace": "read"},
        "tools": [
            {
                "name": "greet",
                "description": "Greets someone by name.",
                "inputSchema": {
                    "type": "object",
                    "properties": {
                        "name": {"type": "string", "description": "Who to greet."},
                        "excited": {
                            "type": "boolean", "description": "Whether to end on an exclamation mark.", "default": false
                        }
                    },
                    "required": ["name"],
                    "additionalProperties": false
                },
                "outputSchema": {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
                "annotations": {"readOnlyHint": true},
                "_meta": {"ui": {"resourceUri": "ui://tour/card.html"}}
            },
            {
                "name": "download",
                "description": "Gives a page's status and text.",
                "inputSchema": {"type": "object", "properties": {"url": {"type": "string"}}, "required": ["url"]}
            },
            {
                "name": "count_visit",
                "description": "Counts how often this tenant has called.",
                "inputSchema": {"type": "object"}
            },
            {
                "name": "swap_note",
                "description": "Keeps a note in storage, and gives as much of the one before as the caller takes.",
                "inputSchema": {"type": "object", "properties": {"note": {"type": "string"}}, "required": ["note"]}
            },
            {
                "name": "customers_in",
                "description": "Gives the names of the customers in a city.",
                "inputSchema": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
            },
            {
                "name": "work",
                "description": "Takes some steps, and reports each.",
                "inputSchema": {"type": "object", "properties": {"steps": {"type": "integer"}}, "required": ["steps"]}
            },
            {"name": "first_lines", "description": "Gives the first line of each text file in the workspace.",
             "inputSchema": {"type": "object"}},
            {"name": "interview", "description": "Asks the user's name.", "inputSchema": {"type": "object"}},
            {"name": "crash", "description": "Shows what a bug looks like.", "inputSchema": {"type": "object"}}
        ],
        "resources": [
            {
                "name": "card",
                "uri": "ui://tour/card.html",
                "text": "<p>A greeting.</p>",
                "_meta": {"ui": {"csp": {"resourceDomains": ["https://fonts.example.com"]}}}
            }
        ]
    }));
}

bool exports_mortise_plugin_tools_call(plugin_string_t *name, plugin_string_t *arguments, reply *out, failure *error) {
    const char *tool = text_of(name->ptr, name->len);
    json given = json_parse(arguments->ptr, arguments->len);
    if (strcmp(tool, "greet") == 0) return greet(given, out, error);
    if (strcmp(tool, "download") == 0) return download(given, out, error);
    if (strcmp(tool, "count_visit") == 0) return count_visit(out, error);
    if (strcmp(tool, "swap_note") == 0) return swap_note(given, out, error);
    if (strcmp(tool, "customers_in") == 0) return customers_in(given, out, error);
    if (strcmp(tool, "first_lines") == 0) return first_lines(out, error);
    if (strcmp(tool, "work") == 0) return work(given, out);
    if (strcmp(tool, "interview") == 0) return interview(out);
    if (strcmp(tool, "crash") == 0) return light_the_fuse();
    return fail(error, "not_found", "This plugin has no such tool.");
}
