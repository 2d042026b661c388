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

void exports_mortise_plugin_manifest_describe(plugin_string_t *manifest) {
    *manifest = string(JSON({
        "name": "my-plugin",
        "version": "0.1.0",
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
                "annotations": {"readOnlyHint": true}
            }
        ]
    }));
}

bool exports_mortise_plugin_tools_call(plugin_string_t *name, plugin_string_t *arguments, reply *out, failure *error) {
    const char *tool = text_of(name->ptr, name->len);
    json given = json_parse(arguments->ptr, arguments->len);
    if (strcmp(tool, "greet") == 0) return greet(given, out, error);
    return fail(error, "not_found", "This plugin has no such tool.");
}
