// Reads `wasi:config`. With PLAIN it knows nothing of Mortise, and also gives many bytes.

#include <stdlib.h>
#include <string.h>

#include "json.h"
#include "plugin.h"

static plugin_string_t string(const char *text) { return (plugin_string_t){(uint8_t *)strdup(text), strlen(text)}; }

// Every setting as KEY=VALUE, and then the value of `log-level`.
static const char *settings(void) {
    wasi_config_store_error_t error;
    plugin_list_tuple2_string_string_t all;
    const char *text = "";
    if (!wasi_config_store_get_all(&all, &error)) abort();
    for (size_t index = 0; index < all.len; index++) {
        plugin_string_t key = all.ptr[index].f0, value = all.ptr[index].f1;
        text = format("%s%s=%s ", text, text_of(key.ptr, key.len), text_of(value.ptr, value.len));
    }
    plugin_string_t key = string("log-level");
    plugin_option_string_t one;
    if (!wasi_config_store_get(&key, &one, &error)) abort();
    return format("%s%s", text, one.is_some ? text_of(one.val.ptr, one.val.len) : "none");
}

#ifdef PLAIN
void exports_plugin_settings(plugin_string_t *text) { *text = string(settings()); }

void exports_plugin_zeros(uint32_t count, plugin_list_u8_t *bytes) {
    *bytes = (plugin_list_u8_t){calloc(count, 1), count};
}
#else
void exports_mortise_plugin_manifest_describe(plugin_string_t *manifest) {
    *manifest = string(JSON({
        "tools": [{"name": "settings", "inputSchema": {"type": "object"}}],
        "connection": {
            "fields": [{"name": "team", "description": ""}, {"name": "token", "description": "", "secret": true}],
            "auth": [{"type": "header", "name": "x-key", "field": "token", "origins": ["https://api.example.com"]}]
        }
    }));
}

bool exports_mortise_plugin_tools_call(plugin_string_t *name, plugin_string_t *arguments,
                                       mortise_plugin_types_reply_t *reply, mortise_plugin_types_failure_t *error) {
    (void)name, (void)arguments, (void)error;
    reply->tag = MORTISE_PLUGIN_TYPES_REPLY_VALUE;
    reply->val.value = string(json_quote(settings()));
    return true;
}
#endif
