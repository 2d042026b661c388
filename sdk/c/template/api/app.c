#include <ctype.h>
#include <string.h>

#include "json.h"
#include "plugin.h"

typedef mortise_plugin_types_reply_t reply;
typedef mortise_plugin_types_failure_t failure;

// The bindings free whatever an export returns, so each string is a copy.
static plugin_string_t string(const char *text) { return (plugin_string_t){(uint8_t *)strdup(text), strlen(text)}; }

static bool fail(failure *error, const char *code, const char *message) {
    *error = (failure){.code = string(code), .message = string(message)};
    return false;
}

static const char *url_encode(const char *text) {
    char *encoded = format("%*s", (int)strlen(text) * 3, ""), *end = encoded;
    for (; *text; text++) end = stpcpy(end, format(isalnum((uint8_t)*text) ? "%c" : "%%%02X", (uint8_t)*text));
    return encoded;
}

static bool search_tickets(json arguments, reply *out, failure *error) {
    const char *query = url_encode(json_text(json_get(arguments, "query")));
    const char *url = format("https://api.example.com/tickets?q=%s", query);
    mortise_plugin_http_request_t request = {.method = string("GET"), .url = string(url)};
    mortise_plugin_http_response_t response;
    if (!mortise_plugin_http_send(&request, &response, error)) return false;
    if (response.status == 401) return fail(error, "reconnect", "The API refused the token.");
    if (response.status != 200) return fail(error, "upstream", format("The API answered HTTP %d.", response.status));
    json items = json_get(json_parse(response.body.ptr, response.body.len), "items");
    const char *found = format(JSON({"tickets": %s}), json_source(items));
    *out = (reply){.tag = MORTISE_PLUGIN_TYPES_REPLY_VALUE, .val.value = string(found)};
    return true;
}

void exports_mortise_plugin_manifest_describe(plugin_string_t *manifest) {
    *manifest = string(JSON({
        "name": "my-plugin",
        "version": "0.1.0",
        "tools": [
            {
                "name": "search_tickets",
                "description": "Finds support tickets.",
                "inputSchema": {
                    "type": "object",
                    "properties": {"query": {"type": "string", "description": "Words to look for."}},
                    "required": ["query"],
                    "additionalProperties": false
                },
                "annotations": {"readOnlyHint": true}
            }
        ],
        "permissions": {"http": ["https://api.example.com"]},
        "connection": {
            "fields": [{"name": "token", "description": "An API token", "secret": true}],
            "auth": [{
                "type": "header", "name": "authorization", "prefix": "Bearer ", "field": "token",
                "origins": ["https://api.example.com"]
            }],
            "test": {"tool": "search_tickets", "arguments": {"query": "test"}}
        }
    }));
}

bool exports_mortise_plugin_tools_call(plugin_string_t *name, plugin_string_t *arguments, reply *out, failure *error) {
    const char *tool = text_of(name->ptr, name->len);
    json given = json_parse(arguments->ptr, arguments->len);
    if (strcmp(tool, "search_tickets") == 0) return search_tickets(given, out, error);
    return fail(error, "not_found", "This plugin has no such tool.");
}
