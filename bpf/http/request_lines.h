/*
 * For a stream that the framer cannot follow: finds every place where a request line could end,
 * which is a space or a tab, "HTTP/1.", digits, and a blank or a line's end.
 */
#pragma once

#include "base/compiler.h"
#include "http/framer.h"
#include "http/text.h"

#define SEARCH_BYTES_PER_STEP 16

/* The framer's `matched` counts through the space, the version's seven bytes, and any digit. */
enum { MATCHED_SPACE = 1, MATCHED_VERSION = 8, MATCHED_DIGIT };

/* Returns whether the byte ends a request line. */
static __always_inline bool match_request_line(struct http_framer* framer, __u8 c) {
    const __u8 matched = framer->matched;
    if (matched >= MATCHED_VERSION && is_digit(c))
        framer->matched = MATCHED_DIGIT;
    else if (matched && matched < MATCHED_VERSION &&
             lower(c) == lower(HTTP_TEXTS.version[(matched - 1) & 7]))
        framer->matched = matched + 1;
    else
        framer->matched = c == ' ' || c == '\t' ? MATCHED_SPACE : 0;
    return matched == MATCHED_DIGIT && (is_blank(c) || c == '\n');
}

/* A line that was HTTP_NO_VERSION has been taken for a request already. */
static __always_inline enum http_event end_request_line(struct http_framer* framer) {
    const __u8 earlier = framer->bad_line;
    framer->bad_line = HTTP_NOTHING;
    return earlier == HTTP_NO_VERSION ? HTTP_NOTHING
           : earlier == HTTP_NOT_HTTP ? HTTP_BAD_REQUEST_LINE
                                      : HTTP_UNFRAMED_REQUEST;
}

/* As http_step, for a framer that is lost. */
__noinline int search_for_request_line(struct http_framer* framer, struct http_text* text) {
    if (!framer || !text)
        return HTTP_NOTHING;
    const int delimiter = framer->matched ? -1 : text_seek(text, ' ', '\t');
    if (delimiter == '\n')
        framer->bad_line = HTTP_NOTHING;
    else if (delimiter >= 0)
        framer->matched = MATCHED_SPACE;
    for (int bytes = 0; bytes < SEARCH_BYTES_PER_STEP; bytes++) {
        const __u32 at = READ_ONCE(text->at);
        if (!READ_ONCE(framer->matched) || at >= READ_ONCE(text->end))
            break;
        text->at = at + 1;
        const __u8 c = text->bytes[text_index(at)];
        if (match_request_line(framer, c))
            return end_request_line(framer);
        if (c == '\n')
            framer->bad_line = HTTP_NOTHING;
    }
    return HTTP_NOTHING;
}
