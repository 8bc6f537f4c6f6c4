/*
 * Finds where HTTP/1.x messages begin and end (RFC 9112), in text that may be cut at any byte.
 * It keeps no text, and names a body by its length so that the caller can skip it unread.
 */
#pragma once

#include "base/compiler.h"
#include "http/text.h"

enum http_state {
    /* States that read every byte. */
    HTTP_REQUEST_START,
    HTTP_METHOD,
    HTTP_BEFORE_TARGET,
    HTTP_VERSION,
    HTTP_RESPONSE_START,
    HTTP_STATUS,
    HTTP_FIELD_START,
    HTTP_LENGTH_NAME,
    HTTP_CODING_NAME,
    HTTP_LENGTH_VALUE,
    HTTP_CODING_VALUE,
    HTTP_CHUNK_SIZE,
    HTTP_TRAILER_START,
    HTTP_LOST,
    /* States that wait for a line's end. The target ends at a space too. */
    HTTP_TARGET,
    HTTP_REST_OF_LINE,
    HTTP_CHUNK_EXTENSION,
    HTTP_CHUNK_END,
    HTTP_TRAILER,
};

enum http_flag {
    HTTP_IS_RESPONSE = 1 << 0,
    HTTP_HAS_LENGTH = 1 << 1,
    HTTP_HAS_CODING = 1 << 2,
    HTTP_CHUNKED = 1 << 3,
    HTTP_BAD_LENGTH = 1 << 4,
    HTTP_IN_CHUNKS = 1 << 5,
    HTTP_IS_HEAD = 1 << 6,
    HTTP_IS_CONNECT = 1 << 7,
};

enum http_event {
    HTTP_NOTHING,
    HTTP_FIRST_LINE, /* The request line or status line is known to be HTTP/1.x. */
    HTTP_HEAD_ENDED, /* The caller must now call http_begin_body. */
    HTTP_CHUNKS_ENDED,
    HTTP_NOT_HTTP,
    HTTP_NO_VERSION,       /* Not HTTP/1.x either, but a server may answer it, as HTTP/0.9. */
    HTTP_UNFRAMED_REQUEST, /* These two are from request_lines.h. */
    HTTP_BAD_REQUEST_LINE, /* The line that was HTTP_NOT_HTTP has ended as a request line does. */
};

struct http_framer {
    __u64 skip;   /* Body bytes that come before the next one to read. */
    __u64 number; /* The method, length or chunk size being read. */
    __u16 status;
    __u8 state;
    __u8 matched; /* Bytes of the current word so far. */
    __u8 flags;
    __u8 bad_line; /* While it is in the request line that it gave up on: the event for that. */
};

#define WORD(a, b, c, d, e, f, g)                                                                  \
    ((__u64)(a) << 48 | (__u64)(b) << 40 | (__u64)(c) << 32 | (__u64)(d) << 24 |                   \
     (__u64)(e) << 16 | (__u64)(f) << 8 | (__u64)(g))
#define MISMATCHED 0xff

/* One object: clang 14 describes small constants in BTF that the kernel refuses. */
static const struct {
    __u8 version[8], chunked[8], length[32], coding[32];
} HTTP_TEXTS = {"HTTP/1.", "chunked", "content-length:", "transfer-encoding:"};

static __always_inline enum http_event http_enter(struct http_framer* framer,
                                                  enum http_state state) {
    framer->state = state;
    framer->matched = 0;
    return HTTP_NOTHING;
}

static __always_inline enum http_event http_give_up(struct http_framer* framer) {
    framer->skip = 0;
    framer->bad_line = HTTP_NOTHING;
    framer->state = HTTP_LOST;
    framer->matched =
        1; /* The last byte may have been the space that request_lines.h starts with. */
    return HTTP_NOT_HTTP;
}

static __always_inline enum http_event http_lacks_version(struct http_framer* framer) {
    http_give_up(framer);
    return HTTP_NO_VERSION;
}

static __always_inline void http_await_message(struct http_framer* framer) {
    framer->flags &= HTTP_IS_RESPONSE;
    framer->number = 0;
    http_enter(framer, framer->flags ? HTTP_RESPONSE_START : HTTP_REQUEST_START);
}

static __always_inline bool http_in_request_line(const struct http_framer* framer) {
    const __u8 state = framer->state;
    return (state >= HTTP_METHOD && state <= HTTP_VERSION) || state == HTTP_TARGET;
}

static __always_inline bool http_is_between_requests(const struct http_framer* framer) {
    return framer->state == HTTP_REQUEST_START && !framer->skip;
}

static __always_inline bool http_in_head(const struct http_framer* framer) {
    return framer->state != HTTP_REQUEST_START && framer->state != HTTP_LOST &&
           !(framer->flags & HTTP_IN_CHUNKS);
}

static __always_inline enum http_event http_method(struct http_framer* framer, __u8 c) {
    if (c != ' ') {
        /* A long method keeps its top byte set, so it is never taken for the word it ends in. */
        framer->number = (framer->number & 0xffULL << 56) | framer->number << 8 | c;
        return is_token(c) ? HTTP_NOTHING : http_give_up(framer);
    }
    if (framer->number == WORD(0, 0, 0, 'H', 'E', 'A', 'D'))
        framer->flags |= HTTP_IS_HEAD;
    else if (framer->number == WORD('C', 'O', 'N', 'N', 'E', 'C', 'T'))
        framer->flags |= HTTP_IS_CONNECT;
    framer->number = 0;
    return http_enter(framer, HTTP_BEFORE_TARGET);
}

static __always_inline enum http_event http_version(struct http_framer* framer, __u8 c) {
    if (c <= ' ' && framer->matched == 0 && framer->state == HTTP_VERSION)
        return c == ' ' ? HTTP_NOTHING : http_lacks_version(framer);
    if (c != HTTP_TEXTS.version[framer->matched & 7])
        return http_give_up(framer);
    if (++framer->matched < 7)
        return HTTP_NOTHING;
    if (framer->state == HTTP_RESPONSE_START) {
        framer->status = 0;
        return http_enter(framer, HTTP_STATUS);
    }
    http_enter(framer, HTTP_REST_OF_LINE);
    return HTTP_FIRST_LINE;
}

/* Reads "1 200", the rest of "HTTP/1.1 200". */
static __always_inline enum http_event http_status(struct http_framer* framer, __u8 c) {
    const __u8 position = framer->matched++;
    if (position == 1 ? c != ' ' : !is_digit(c))
        return http_give_up(framer);
    if (position > 1)
        framer->status = framer->status * 10 + (c - '0');
    if (position < 4)
        return HTTP_NOTHING;
    http_enter(framer, HTTP_REST_OF_LINE);
    return HTTP_FIRST_LINE;
}

static __always_inline enum http_event http_field_start(struct http_framer* framer, __u8 c) {
    if (c == '\n')
        return HTTP_HEAD_ENDED;
    if (c == '\r')
        return HTTP_NOTHING;
    const __u8 initial = c | 0x20;
    framer->matched = 1;
    if (initial == 'c')
        framer->state = HTTP_LENGTH_NAME;
    else
        framer->state = initial == 't' ? HTTP_CODING_NAME : HTTP_REST_OF_LINE;
    return HTTP_NOTHING;
}

static __always_inline enum http_event http_field_name(struct http_framer* framer, __u8 c) {
    const bool length = framer->state == HTTP_LENGTH_NAME;
    const __u8* name = length ? HTTP_TEXTS.length : HTTP_TEXTS.coding;
    if (lower(c) != name[framer->matched++ & 31])
        return http_enter(framer, c == '\n' ? HTTP_FIELD_START : HTTP_REST_OF_LINE);
    if (c != ':')
        return HTTP_NOTHING;
    if (length && (framer->flags & HTTP_HAS_LENGTH))
        framer->flags |= HTTP_BAD_LENGTH;
    framer->flags |= length ? HTTP_HAS_LENGTH : HTTP_HAS_CODING;
    return http_enter(framer, length ? HTTP_LENGTH_VALUE : HTTP_CODING_VALUE);
}

/* `matched` is 0 before the digits, 1 among them and 2 after them. */
static __always_inline enum http_event http_length_value(struct http_framer* framer, __u8 c) {
    if (c == '\n') {
        if (framer->matched == 0)
            framer->flags |= HTTP_BAD_LENGTH;
        return http_enter(framer, HTTP_FIELD_START);
    }
    if (is_blank(c)) {
        framer->matched = framer->matched ? 2 : 0;
    } else if (is_digit(c) && framer->matched < 2 && framer->number < 1ULL << 59) {
        framer->number = framer->number * 10 + (c - '0');
        framer->matched = 1;
    } else {
        framer->flags |= HTTP_BAD_LENGTH;
    }
    return HTTP_NOTHING;
}

/* Only the last coding of the list frames the body. */
static __always_inline enum http_event http_coding_value(struct http_framer* framer, __u8 c) {
    if (c == '\n') {
        framer->flags &= ~HTTP_CHUNKED;
        if (framer->matched == 7)
            framer->flags |= HTTP_CHUNKED;
        return http_enter(framer, HTTP_FIELD_START);
    }
    if (c == ',')
        framer->matched = 0;
    else if (framer->matched < 7 && lower(c) == HTTP_TEXTS.chunked[framer->matched & 7])
        framer->matched++;
    else if (!is_blank(c))
        framer->matched = MISMATCHED;
    return HTTP_NOTHING;
}

static __always_inline enum http_event http_chunk_line_ended(struct http_framer* framer) {
    framer->skip = framer->number;
    framer->number = 0;
    return http_enter(framer, framer->skip ? HTTP_CHUNK_END : HTTP_TRAILER_START);
}

static __always_inline enum http_event http_chunk_size(struct http_framer* framer, __u8 c) {
    const int digit = hex_value(c);
    if (digit >= 0 && framer->number < 1ULL << 58) {
        framer->number = framer->number * 16 + digit;
        framer->matched = 1;
        return HTTP_NOTHING;
    }
    if (!framer->matched || !(c == '\n' || c == ';' || is_blank(c)))
        return http_give_up(framer);
    return c == '\n' ? http_chunk_line_ended(framer) : http_enter(framer, HTTP_CHUNK_EXTENSION);
}

static __always_inline enum http_event http_byte(struct http_framer* framer, __u8 state, __u8 c) {
    switch (state) {
    case HTTP_REQUEST_START:
        if (c == '\r' || c == '\n')
            return HTTP_NOTHING;
        framer->number = c;
        return is_token(c) ? http_enter(framer, HTTP_METHOD) : http_give_up(framer);
    case HTTP_METHOD:
        return http_method(framer, c);
    case HTTP_BEFORE_TARGET:
        if (c < ' ')
            return http_give_up(framer);
        return c == ' ' ? HTTP_NOTHING : http_enter(framer, HTTP_TARGET);
    case HTTP_VERSION:
    case HTTP_RESPONSE_START:
        return http_version(framer, c);
    case HTTP_STATUS:
        return http_status(framer, c);
    case HTTP_FIELD_START:
        return http_field_start(framer, c);
    case HTTP_LENGTH_NAME:
    case HTTP_CODING_NAME:
        return http_field_name(framer, c);
    case HTTP_LENGTH_VALUE:
        return http_length_value(framer, c);
    case HTTP_CODING_VALUE:
        return http_coding_value(framer, c);
    case HTTP_CHUNK_SIZE:
        return http_chunk_size(framer, c);
    case HTTP_TRAILER_START:
        if (c != '\n')
            return c == '\r' ? HTTP_NOTHING : http_enter(framer, HTTP_TRAILER);
        http_await_message(framer);
        return HTTP_CHUNKS_ENDED;
    default:
        return http_give_up(framer);
    }
}

static __always_inline enum http_event http_delimiter(struct http_framer* framer, __u8 c) {
    switch (framer->state) {
    case HTTP_TARGET:
        return c == ' ' ? http_enter(framer, HTTP_VERSION) : http_lacks_version(framer);
    case HTTP_CHUNK_EXTENSION:
        return http_chunk_line_ended(framer);
    case HTTP_CHUNK_END:
        return http_enter(framer, HTTP_CHUNK_SIZE);
    default:
        return http_enter(framer, HTTP_TRAILER_START);
    }
}

/* False if the head does not say where the body ends; the framer is then lost. */
static __always_inline bool http_begin_body(struct http_framer* framer) {
    const __u8 flags = framer->flags;
    const __u64 length = framer->number;
    if (flags & HTTP_CHUNKED) {
        framer->flags |= HTTP_IN_CHUNKS;
        framer->number = 0;
        http_enter(framer, HTTP_CHUNK_SIZE);
        return true;
    }
    const bool until_close = (flags & HTTP_IS_RESPONSE) && !(flags & HTTP_HAS_LENGTH);
    if (until_close || (flags & (HTTP_HAS_CODING | HTTP_BAD_LENGTH))) {
        http_give_up(framer);
        return false;
    }
    http_await_message(framer);
    framer->skip = length;
    return true;
}
