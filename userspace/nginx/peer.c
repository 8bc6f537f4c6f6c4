#include "nginx/peer.h"

ngx_connection_t* weir_connection_of(const ngx_http_request_t* request) {
#if (NGX_HTTP_V2)
    if (request->stream)
        return request->stream->connection->connection;
#endif
#if (NGX_QUIC)
    if (request->connection->quic)
        return request->connection->quic->parent;
#endif
    return request->connection;
}

static bool read_address(const struct sockaddr* from, struct weir_address* to) {
    struct in6_addr address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    if (from->sa_family == AF_INET)
        address.s6_addr32[3] = ((const struct sockaddr_in*)from)->sin_addr.s_addr;
    else if (from->sa_family == AF_INET6)
        address = ((const struct sockaddr_in6*)from)->sin6_addr;
    else
        return false;
    ngx_memcpy(to, &address, sizeof *to);
    return true;
}

static bool parse_address(ngx_pool_t* pool, ngx_str_t text, struct weir_address* to) {
    ngx_addr_t address;
    return ngx_parse_addr(pool, &address, text.data, text.len) == NGX_OK &&
           read_address(address.sockaddr, to);
}

bool weir_read_addresses(ngx_http_request_t* request, struct weir_report* report) {
    /* A stream's own would ask the kernel for every request. */
    ngx_connection_t* connection = weir_connection_of(request);
    /* If this fails the listener's address stays, which has the right port. */
    (void)ngx_connection_local_sockaddr(connection, NULL, 0);
    const bool has_client = read_address(request->connection->sockaddr, &report->client);
    if (read_address(connection->local_sockaddr, &report->server)) {
        report->port = ngx_inet_get_port(connection->local_sockaddr);
        return has_client;
    }
    /* Whatever passes a connection to a Unix socket is on this machine, and is believed. */
    const ngx_proxy_protocol_t* relayed = connection->proxy_protocol;
    if (!relayed)
        return false;
    report->port = relayed->dst_port;
    return parse_address(request->pool, relayed->dst_addr, &report->server) &&
           (has_client || parse_address(request->pool, relayed->src_addr, &report->client));
}

bool weir_peer_is_proxy(const ngx_http_request_t* request) {
    for (ngx_module_t* const* module = ngx_cycle->modules; *module; module++) {
        if (ngx_strcmp((*module)->name, "ngx_http_realip_module") != 0)
            continue;
        /* That module's configuration has no header, and begins with this list. */
        ngx_array_t* const* proxies = request->loc_conf[(*module)->ctx_index];
        return *proxies && ngx_cidr_match(request->connection->sockaddr, *proxies) == NGX_OK;
    }
    return false;
}
