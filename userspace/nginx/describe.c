#include "nginx/describe.h"
#include "nginx/peer.h"

#define HTTP_3 3000 /* As nginx numbers versions. */

static const ngx_str_t early_data = ngx_string("Early-Data");
static const ngx_str_t space = ngx_string(" ");
static const ngx_str_t space_and_root = ngx_string(" /");
static const ngx_str_t version = ngx_string(" HTTP/1.1\r\n");
static const ngx_str_t host = ngx_string("Host");
static const ngx_str_t colon = ngx_string(": ");
static const ngx_str_t line_end = ngx_string("\r\n");

struct writer {
    u_char* next;
    u_char* end;
};

/* Returns whether all of it had room. */
static inline bool write_text(struct writer* writer, ngx_str_t text) {
    const size_t bytes = ngx_min(text.len, (size_t)(writer->end - writer->next));
    writer->next = ngx_cpymem(writer->next, text.data, bytes);
    return bytes == text.len;
}

static inline bool write_line(struct writer* writer, ngx_str_t first, ngx_str_t between,
                              ngx_str_t second, ngx_str_t last) {
    return write_text(writer, first) && write_text(writer, between) && write_text(writer, second) &&
           write_text(writer, last);
}

static bool write_request_line(struct writer* writer, const ngx_http_request_t* request) {
    const ngx_str_t target = request->unparsed_uri;

    /* Of http://host?query, nginx keeps only the query. */
    const ngx_str_t between = target.data[0] == '?' ? space_and_root : space;
    return write_line(writer, request->method_name, between, target, version);
}

static bool write_headers(struct writer* writer, const ngx_http_headers_in_t* headers) {
    /* The name that chose the server, which a target with a host in it takes from the header. */
    if (headers->server.len > 0 && !write_line(writer, host, colon, headers->server, line_end))
        return false;
    /* nginx has joined HTTP/2's cookies into one header by now. */
    for (const ngx_list_part_t* part = &headers->headers.part; part; part = part->next) {
        const ngx_table_elt_t* header = part->elts;
        for (ngx_uint_t left = part->nelts; left > 0; left--, header++)
            if (header != headers->host &&
                !write_line(writer, header->key, colon, header->value, line_end))
                return false;
    }
    return true;
}

/* TCP's handshake proves an address, and QUIC's only once it is over. A proxy tells by a header. */
static bool is_unproved(ngx_http_request_t* request) {
    static ngx_str_t variable = ngx_string("ssl_early_data");
    if (request->http_version >= HTTP_3) {
        const ngx_http_variable_value_t* value =
            ngx_http_get_variable(request, &variable, ngx_hash_key(variable.data, variable.len));
        if (value && !value->not_found && value->len > 0)
            return true;
    }
    for (const ngx_list_part_t* part = &request->headers_in.headers.part; part; part = part->next) {
        const ngx_table_elt_t* header = part->elts;
        for (ngx_uint_t left = part->nelts; left > 0; left--, header++)
            if (header->key.len == early_data.len && header->value.len == 1 &&
                header->value.data[0] == '1' &&
                ngx_strncasecmp(header->key.data, early_data.data, early_data.len) == 0)
                return true;
    }
    return false;
}

size_t weir_describe(ngx_http_request_t* request, bool is_at_log, struct weir_message* message) {
    struct weir_report* report = &message->report;
    *report = (struct weir_report){.format = WEIR_REPORT_FORMAT};
    /* A rejection skips realip, also on its way to an error page. That of a whole head may be
     * served there, as under `error_page 497`. */
    const bool is_rejected = is_at_log || request->internal;
    if (!weir_read_addresses(request, report) || (is_rejected && weir_peer_is_proxy(request)))
        return 0;
    if (is_at_log || (is_rejected && request->http_state != NGX_HTTP_PROCESS_REQUEST_STATE))
        report->flags |= WEIR_REPORT_UNSERVED;
    if (is_unproved(request))
        report->flags |= WEIR_REPORT_EARLY_DATA;

    struct writer writer = {message->head, message->head + sizeof message->head};
    const bool has_request_line = request->method_name.len > 0 && request->unparsed_uri.len > 0;
    if (has_request_line &&
        !(write_request_line(&writer, request) && write_headers(&writer, &request->headers_in) &&
          write_text(&writer, line_end)))
        report->flags |= WEIR_REPORT_HEAD_CUT;
    return (size_t)(writer.next - (u_char*)message);
}
