#include "nginx/refusals.h"

#include "nginx/peer.h"

#define REFUSALS_PER_CONNECTION 256
#define YEAR_MS ((ngx_msec_t)365 * 86400 * 1000)

/* A connection has no place for a module's context, so the count is the data of this cleanup. */
static void forget_count(void* count) { *(ngx_uint_t*)count = 0; }

static ngx_uint_t* count_of(const ngx_connection_t* connection) {
    for (const ngx_pool_cleanup_t* each = connection->pool->cleanup; each; each = each->next)
        if (each->handler == forget_count)
            return each->data;
    ngx_pool_cleanup_t* cleanup = ngx_pool_cleanup_add(connection->pool, sizeof(ngx_uint_t));
    if (!cleanup)
        return NULL;
    cleanup->handler = forget_count;
    forget_count(cleanup->data);
    return cleanup->data;
}

void weir_note_refusal(const ngx_http_request_t* request) {
    ngx_connection_t* connection = weir_connection_of(request);
    ngx_uint_t* count = count_of(connection);
    /* Past `keepalive_time`, nginx ends it in any version of HTTP, and loses no request by that. */
    if (count && ++*count == REFUSALS_PER_CONNECTION)
        connection->start_time -= YEAR_MS;
}
