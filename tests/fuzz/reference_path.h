/*
 * nginx's $uri, in the plainest way: decode it all, then resolve segment by segment. A broken
 * escape or a step above the root, which nginx refuses, is taken as lenient servers take it.
 */
#pragma once

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"

#define MAX_TARGET 8192

struct reference_path {
    char text[MAX_TARGET + 2];
    size_t length;
    size_t decoded_length;
    bool divides_servers; /* It has a parameter, and a dot segment with or without one. */
    bool has_wide_escape; /* As IIS has them. */
};

static inline bool decode_path(const char* target, char* decoded) {
    for (const char* at = target; (unsigned char)*at > ' ' && *at != '?' && *at != '#'; at++) {
        char c = *at;
        if (c == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            c = (char)strtol((char[]){at[1], at[2], 0}, NULL, 16);
            at += 2;
        }
        if (!c)
            return false;
        *decoded++ = c;
    }
    *decoded = 0;
    return true;
}

/* The target begins with a slash. Returns false if it has a NUL. */
static inline bool normalise_path(const char* target, struct reference_path* path) {
    char decoded[MAX_TARGET + 1];
    if (!decode_path(target, decoded))
        return false;
    path->length = 0;
    path->decoded_length = strlen(decoded);
    path->divides_servers = false;
    path->has_wide_escape = strstr(decoded, "%u0") || strstr(decoded, "%U0");
    const bool has_parameter = strchr(decoded, ';');
    bool ends_in_name = false;
    for (char* rest = decoded; rest;) {
        const char* segment = strsep(&rest, "/");
        const size_t name = strcspn(segment, ";");
        path->divides_servers |=
            has_parameter && name > 0 && name <= 2 && strspn(segment, ".") == name;
        ends_in_name = *segment && strcmp(segment, ".") != 0 && strcmp(segment, "..") != 0;
        if (ends_in_name) {
            path->text[path->length++] = '/';
            memcpy(path->text + path->length, segment, strlen(segment));
            path->length += strlen(segment);

        } else if (strcmp(segment, "..") == 0 && path->length) {
            while (path->text[--path->length] != '/')
                continue;
        }
    }
    if (!ends_in_name)
        path->text[path->length++] = '/';
    return true;
}
