#include "json.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACE " \t\r\n"

static const json MISSING = {NULL};

static char *allocate(size_t length) {
    char *text = calloc(length + 1, 1);
    if (!text) abort();
    return text;
}

char *text_of(const uint8_t *bytes, size_t length) {
    return length ? memcpy(allocate(length), bytes, length) : allocate(0);
}

char *format(const char *pattern, ...) {
    va_list values;
    va_start(values, pattern);
    size_t length = (size_t)vsnprintf(NULL, 0, pattern, values);
    va_end(values);
    char *text = allocate(length);
    va_start(values, pattern);
    vsnprintf(text, length + 1, pattern, values);
    va_end(values);
    return text;
}

char *json_quote(const char *text) {
    char *quoted = allocate(strlen(text) * strlen("\\u0000") + 2), *out = quoted;
    *out++ = '"';
    for (; *text; text++) {
        if (*text == '"' || *text == '\\' || (unsigned char)*text < ' ') {
            out += sprintf(out, "\\u%04x", (unsigned)*text);
        } else {
            *out++ = *text;
        }
    }
    *out = '"';
    return quoted;
}

static const char *skip_space(const char *at) { return at + strspn(at, SPACE); }

static bool starts(json value, char first) { return value.at && *value.at == first; }

// Where the value at this place ends. It never passes the end of the text.
static const char *skip_value(const char *at) {
    if (!strchr("\"[{", *at)) return at + strcspn(at, ",]}" SPACE);
    size_t depth = 0;
    for (bool quoted = false; *at; at++) {
        if (quoted && *at == '\\' && at[1]) at++;
        else if (*at == '"') quoted = !quoted;
        else if (!quoted && strchr("[{", *at)) depth++;
        else if (!quoted && strchr("]}", *at)) depth--;
        if (!quoted && depth == 0) return at + 1;
    }
    return at;
}

// The value behind this one and a separator.
static json after(json value, char separator) {
    if (!value.at) return MISSING;
    const char *end = skip_space(skip_value(value.at));
    return *end == separator ? (json){skip_space(end + 1)} : MISSING;
}

json json_parse(const uint8_t *bytes, size_t length) { return (json){skip_space(text_of(bytes, length))}; }

json json_get(json object, const char *key) {
    if (!starts(object, '{')) return MISSING;
    for (json name = {skip_space(object.at + 1)}; starts(name, '"'); name = json_next(after(name, ':'))) {
        char *text = json_text(name);
        bool found = strcmp(text, key) == 0;
        free(text);
        if (found) return after(name, ':');
    }
    return MISSING;
}

json json_first(json array) {
    json first = starts(array, '[') ? (json){skip_space(array.at + 1)} : MISSING;
    return starts(first, ']') ? MISSING : first;
}

json json_next(json item) { return after(item, ','); }

// Reads one \uXXXX, or gives -1.
static long read_unit(const char *at) {
    if (at[0] != '\\' || at[1] != 'u' || strspn(at + 2, "0123456789abcdefABCDEF") < 4) return -1;
    return strtol((char[]){at[2], at[3], at[4], at[5], 0}, NULL, 16);
}

static char *write_utf8(char *out, long point) {
    int following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (char)((long[]){0, 0xc0, 0xe0, 0xf0}[following] | point >> 6 * following);
    while (following--) *out++ = (char)(0x80 | (point >> 6 * following & 0x3f));
    return out;
}

char *json_text(json string) {
    if (!starts(string, '"')) return allocate(0);
    char *text = allocate((size_t)(skip_value(string.at) - string.at)), *out = text;
    for (const char *at = string.at + 1; *at && *at != '"';) {
        long point = read_unit(at);
        if (point >= 0) {
            at += 6;
            long low = read_unit(at);
            if (point >> 10 == 0xd800 >> 10 && low >> 10 == 0xdc00 >> 10) {
                point = 0x10000 + ((point & 0x3ff) << 10 | (low & 0x3ff));
                at += 6;
            }
            // Half a pair is no character, and a zero would end the string.
            out = write_utf8(out, point == 0 || point >> 11 == 0xd800 >> 11 ? 0xfffd : point);
        } else if (*at == '\\' && at[1]) {
            const char *letters = "bfnrt", *letter = strchr(letters, at[1]);
            *out++ = letter ? "\b\f\n\r\t"[letter - letters] : at[1];
            at += 2;
        } else {
            *out++ = *at++;
        }
    }
    return text;
}

double json_number(json number) { return number.at ? strtod(number.at, NULL) : 0; }

bool json_is_true(json value) { return starts(value, 't'); }

char *json_source(json value) {
    return value.at ? text_of((const uint8_t *)value.at, (size_t)(skip_value(value.at) - value.at)) : format("null");
}
