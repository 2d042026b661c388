#include "json.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static json parse(const char *text) { return json_parse((const uint8_t *)text, strlen(text)); }

static void reads_past_nested_values_and_quoted_brackets(void) {
    json object = parse(" {\"a\" : [{\"b\": \"]}\\\"\"}, 2] , \"b\":-1.5e2,\"c\":true, \"d\": [ ]}");
    assert(json_number(json_get(object, "b")) == -150);
    assert(json_is_true(json_get(object, "c")));
    assert(json_number(json_next(json_first(json_get(object, "a")))) == 2);
    assert(strcmp(json_source(json_first(json_get(object, "a"))), "{\"b\": \"]}\\\"\"}") == 0);
    assert(!json_first(json_get(object, "d")).at && !json_get(object, "e").at);
}

static void reads_escapes(void) {
    assert(strcmp(json_text(parse("\"\\u00e9\\u20ac\\ud83d\\ude00\\n\\/\\ud800x\"")), "é€😀\n/\uFFFDx") == 0);
}

// Run under AddressSanitizer, this also shows that no text leads outside its buffer.
static void any_text_survives_quoting_and_is_safe_to_read(void) {
    const char *pieces[] = {"\"", "\\", "{", "}", "[", "]", ":", ",",
                            " ", "a", "\"a\"", "\\u", "d83d", "1", "\n", "é"};
    srand(1);
    for (int round = 0; round < 20000; round++) {
        char text[64] = "";
        for (int count = rand() % 12; count > 0; count--) strcat(text, pieces[rand() % 16]);
        assert(strcmp(json_text(parse(json_quote(text))), text) == 0);

        json broken = parse(text);
        assert(strlen(json_text(broken)) <= strlen(text));
        json_source(json_get(broken, "a"));
        for (json item = json_first(broken); item.at; item = json_next(item)) json_source(item);
    }
}

int main(void) {
    reads_past_nested_values_and_quoted_brackets();
    reads_escapes();
    any_text_survives_quoting_and_is_safe_to_read();
}
