/* Parses a request's head that lies in one frame, with no flow to follow. */
#pragma once

#include "base/compiler.h"
#include "base/kernel.h"
#include "http/head_parser.h"
#include "http/parsed_head.h"
#include "http/text.h"
#include "parse/frame_bytes.h"
#include "policy/match.h"
#include "policy/proxies.h"
#include "weir/layout.h"
#include "weir/ruleset.h"

struct frame_head {
    __u32 loaded; /* The caller sets these two to where the head is. */
    __u32 end;
    struct http_text text;
    struct parsed_head head;
};

struct frame_head_loop {
    struct xdp_md* xdp;
    struct frame_head* reader;
    const struct weir_ruleset* ruleset;
    const struct match* match;
};

static long frame_head_step(__u64 step, const struct frame_head_loop* loop) {
    struct frame_head* reader = loop->reader;
    struct http_text* text = &reader->text;
    if (text->at >= text->end) {
        text->at = 0;
        text->end = min_u64(reader->end - reader->loaded, TEXT_BYTES);
        if (!load_bytes(loop->xdp, AT_XDP, reader->loaded, text->bytes, text->end, TEXT_BYTES))
            return LOOP_BREAK;
        reader->loaded += text->end;
    }
    if (parse_head_text(&reader->head, &loop->ruleset->head, text) == HEAD_ADDRESS)
        take_forwarded_address(&reader->head, loop->ruleset, loop->match);
    return LOOP_CONTINUE;
}

static __always_inline void parse_frame_head(struct xdp_md* xdp, struct frame_head* reader,
                                             const struct weir_ruleset* ruleset,
                                             const struct match* match) {

    reader->head.at = (struct head_progress){};
    reader->text.at = reader->text.end = 0;
    struct frame_head_loop loop = {xdp, reader, ruleset, match};
    bpf_loop(reader->end, frame_head_step, &loop, 0);
}
