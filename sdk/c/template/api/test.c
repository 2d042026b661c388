#include <assert.h>
#include <string.h>

#include "json.h"
#include "plugin.h"

#define STRING(text) ((plugin_string_t){(uint8_t *)text, strlen(text)})
#define UNUSED __attribute__((unused))

typedef mortise_plugin_types_failure_t failure;

bool mortise_plugin_http_send(mortise_plugin_http_request_t *request, mortise_plugin_http_response_t *response,
                              UNUSED failure *error) {
    const char *url = text_of(request->url.ptr, request->url.len);
    const char *body = JSON({"items": [{"id": 7, "title": "No login"}]});
    uint16_t status = strcmp(url, "https://api.example.com/tickets?q=no%20login") == 0 ? 200 : 401;
    *response = (mortise_plugin_http_response_t){.status = status, .body = {(uint8_t *)body, strlen(body)}};
    return true;
}

int main(void) {
    plugin_string_t tool = STRING("search_tickets"), arguments = STRING(JSON({"query": "no login"}));
    mortise_plugin_types_reply_t reply;
    failure error;
    assert(exports_mortise_plugin_tools_call(&tool, &arguments, &reply, &error));
    json tickets = json_get(json_parse(reply.val.value.ptr, reply.val.value.len), "tickets");
    assert(json_number(json_get(json_first(tickets), "id")) == 7);

    arguments = STRING(JSON({"query": "other"}));
    assert(!exports_mortise_plugin_tools_call(&tool, &arguments, &reply, &error));
    assert(strcmp(text_of(error.code.ptr, error.code.len), "reconnect") == 0);
}
