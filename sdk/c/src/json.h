// Just enough JSON for a plugin. Any JSON library will do in its place.
//
// Strings come from malloc and need no free: the sandbox ends with the call.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A value, as a place in its text. Reading one that is missing, or of another type, gives a missing value, "" or 0.
typedef struct {
    const char *at;
} json;

// Turns the text of a JSON literal into a string: JSON({"a": 1}).
#define JSON(...) #__VA_ARGS__

// A copy of some bytes, with a zero after them.
char *text_of(const uint8_t *bytes, size_t length);
// As sprintf, into a new string.
char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
// Text as a JSON string, with its quotes.
char *json_quote(const char *text);

// The value that these bytes hold. They are not checked: broken JSON reads as missing or wrong values.
json json_parse(const uint8_t *bytes, size_t length);
// A member of an object.
json json_get(json object, const char *key);
// for (json item = json_first(array); item.at; item = json_next(item))
json json_first(json array);
json json_next(json item);
char *json_text(json string);
double json_number(json number);
bool json_is_true(json value);
// A value's own JSON text, to pass on as it is.
char *json_source(json value);
