#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "json.h"
#include "plugin.h"

typedef mortise_plugin_types_failure_t failure;

// The bindings free whatever an export returns, so each string is a copy.
static plugin_string_t string(const char *text) { return (plugin_string_t){(uint8_t *)strdup(text), strlen(text)}; }

static bool fail(failure *error, const char *code, const char *message) {
    *error = (failure){.code = string(code), .message = string(message)};
    return false;
}

static const char *url_encode(const char *text) {
    const char *encoded = "";
    for (; *text; text++) encoded = format(isalnum((uint8_t)*text) ? "%s%c" : "%s%%%02X", encoded, (uint8_t)*text);
    return encoded;
}

static const char *days_before(plugin_string_t date, int days) {
    int year = 0, month = 0, day = 0;
    sscanf(text_of(date.ptr, date.len), "%d-%d-%d", &year, &month, &day);
    struct tm time = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day - days};
    timegm(&time);
    return format("%04d-%02d-%02d", time.tm_year + 1900, time.tm_mon + 1, time.tm_mday);
}

static bool get(const char *path, const char *query, json *body, failure *error) {
    plugin_string_t settings;
    if (!mortise_plugin_context_settings(&settings, error)) return false;
    const char *account = url_encode(json_text(json_get(json_parse(settings.ptr, settings.len), "account")));
    const char *url = format("https://api.example.com%s?account=%s%s", path, account, query);
    mortise_plugin_http_request_t request = {.method = string("GET"), .url = string(url)};
    mortise_plugin_http_response_t response;
    if (!mortise_plugin_http_send(&request, &response, error)) return false;
    if (response.status == 401) return fail(error, "reconnect", "The platform refused the token.");
    if (response.status == 429) return fail(error, "rate_limited", "The platform wants a pause.");
    if (response.status != 200) return fail(error, "upstream", format("The platform gave HTTP %d.", response.status));
    *body = json_parse(response.body.ptr, response.body.len);
    return true;
}

static const char *member(json object, const char *key) { return json_source(json_get(object, key)); }

static const char *campaign_days(json report) {
    char *rows;
    size_t length;
    FILE *out = open_memstream(&rows, &length);
    for (json row = json_first(json_get(report, "rows")); row.at; row = json_next(row)) {
        fprintf(out, JSON({"date": %s, "campaignId": %s, "campaignName": %s, "metrics": {
                    "costMicros": %.0f, "impressions": %s, "clicks": %s, "conversions": %s}}%s),
                member(row, "day"), member(row, "id"), member(row, "name"), json_number(json_get(row, "spend")) * 1e6,
                member(row, "impressions"), member(row, "clicks"), member(row, "conversions"),
                json_next(row).at ? "," : "");
    }
    fclose(out);
    return rows;
}

void exports_mortise_plugin_manifest_describe(plugin_string_t *manifest) {
    *manifest = string(JSON({
        "name": "my-plugin",
        "version": "0.1.0",
        "datasets": [{"id": "ads/campaign-days@1"}],
        "permissions": {"http": ["https://api.example.com"]},
        "connection": {
            "fields": [
                {"name": "account", "description": "The ad account's id"},
                {"name": "token", "description": "An API token", "secret": true}
            ],
            "auth": [{
                "type": "header", "name": "authorization", "prefix": "Bearer ", "field": "token",
                "origins": ["https://api.example.com"]
            }],
            "test": {"dataset": "ads/campaign-days@1", "query": {"days": 1}}
        }
    }));
}

bool exports_mortise_plugin_adapter_fetch(plugin_string_t *dataset, plugin_string_t *query, plugin_string_t *cursor,
                                          plugin_string_t *page, failure *error) {
    if (strcmp(text_of(dataset->ptr, dataset->len), "ads/campaign-days@1") != 0) {
        return fail(error, "unsupported", "This adapter has no such dataset.");
    }
    json account, report;
    if (!get("/account", "", &account, error)) return false;
    plugin_string_t zone = string(json_text(json_get(account, "zone")));
    mortise_plugin_context_day_t today;
    if (!mortise_plugin_context_today(&zone, &today, error)) return false;

    int days = (int)json_number(json_get(json_parse(query->ptr, query->len), "days"));
    const char *start = days_before(today.date, days), *end = days_before(today.date, 1);
    const char *paging = cursor ? format("&page=%s", url_encode(text_of(cursor->ptr, cursor->len))) : "";
    if (!get("/report", format("&start=%s&end=%s%s", start, end, paging), &report, error)) return false;

    *page = string(format(
        JSON({"rows": [%s], "next": %s, "meta": {"currency": %s, "timeZone": %s, "end": "%s", "validUntil": "%s"}}),
        campaign_days(report), member(report, "next"), member(account, "currency"), member(account, "zone"), end,
        text_of(today.ends_at.ptr, today.ends_at.len)));
    return true;
}
