#include <assert.h>
#include <string.h>

#include "json.h"
#include "plugin.h"

#define STRING(text) ((plugin_string_t){(uint8_t *)text, strlen(text)})

int main(void) {
    mortise_plugin_types_reply_t reply;
    mortise_plugin_types_failure_t error;
    plugin_string_t arguments = STRING(JSON({"name": "Ada", "excited": true}));
    assert(exports_mortise_plugin_tools_call(&STRING("greet"), &arguments, &reply, &error));

    json greeting = json_parse(reply.val.value.ptr, reply.val.value.len);
    assert(strcmp(json_text(json_get(greeting, "text")), "Hello, Ada!") == 0);
}
