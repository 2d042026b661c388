#include <assert.h>
#include <string.h>

#include "json.h"
#include "plugin.h"

#define STRING(text) ((plugin_string_t){(uint8_t *)text, strlen(text)})
#define UNUSED __attribute__((unused))

typedef mortise_plugin_types_failure_t failure;

bool mortise_plugin_context_settings(plugin_string_t *settings, UNUSED failure *error) {
    *settings = STRING(JSON({"account": "42"}));
    return true;
}

bool mortise_plugin_context_today(UNUSED plugin_string_t *zone, mortise_plugin_context_day_t *day,
                                  UNUSED failure *error) {
    *day = (mortise_plugin_context_day_t){STRING("2026-03-10"), STRING("2026-03-10T23:00:00Z")};
    return true;
}

bool mortise_plugin_http_send(mortise_plugin_http_request_t *request, mortise_plugin_http_response_t *response,
                              UNUSED failure *error) {
    const char *url = text_of(request->url.ptr, request->url.len);
    const char *body = strstr(url, "/report?account=42&start=2026-03-03&end=2026-03-09")
                           ? JSON({"rows": [{"spend": 1.5}]})
                           : JSON({"currency": "EUR", "zone": "Europe/Berlin"});
    *response = (mortise_plugin_http_response_t){.status = 200, .body = {(uint8_t *)body, strlen(body)}};
    return true;
}

int main(void) {
    plugin_string_t dataset = STRING("ads/campaign-days@1"), query = STRING(JSON({"days": 7})), text;
    failure error;
    assert(exports_mortise_plugin_adapter_fetch(&dataset, &query, NULL, &text, &error));

    json page = json_parse(text.ptr, text.len), row = json_first(json_get(page, "rows"));
    assert(json_number(json_get(json_get(row, "metrics"), "costMicros")) == 1500000);
    assert(strcmp(json_text(json_get(json_get(page, "meta"), "currency")), "EUR") == 0);
}
