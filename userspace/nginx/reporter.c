#include "nginx/reporter.h"

#include <linux/bpf.h>
#include <sys/syscall.h>

#include "nginx/socket_path.h"

#define CHECK_INTERVAL_MS 500
#define ANSWER_INTERVAL_MS 100

static void close_descriptor(int* descriptor) {
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

static const char* setting(const char* name, const char* usual) {
    const char* value = getenv(name);
    return value && *value ? value : usual;
}

/* As `env NAME;` does. nginx hands no other variable to the binary that it upgrades to. */
static bool keep_variable(ngx_cycle_t* cycle, const char* name) {
    ngx_core_conf_t* core = (ngx_core_conf_t*)ngx_get_conf(cycle->conf_ctx, ngx_core_module);
    ngx_str_t* kept = ngx_array_push(&core->env);
    if (kept)
        *kept = (ngx_str_t){ngx_strlen(name), (u_char*)name};
    return kept != NULL;
}

/* Like every BPF descriptor, it is closed on exec. */
static int open_pin(void) {
    u_char path[PATH_MAX] = {0};
    ngx_snprintf(path, sizeof path - 1, "%s/" WEIR_REPORT_PIN,
                 setting("WEIR_PIN_DIR", "/sys/fs/bpf/weir"));
    union bpf_attr command;
    ngx_memzero(&command, sizeof command);
    command.pathname = (uintptr_t)path;
    return (int)syscall(SYS_bpf, BPF_OBJ_GET, &command, sizeof command);
}

/* Makes the directory if need be, and closes its parent. */
static int descend(int parent, const char* name, mode_t mode) {
    if (parent == -1)
        return -1;
    int directory = -1;
    if (mkdirat(parent, name, mode) == 0 || errno == EEXIST)
        directory = openat(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    close_descriptor(&parent);
    return directory;
}

static int open_socket_directory(ngx_log_t* log) {
    const char* state = setting("WEIR_STATE_DIR", "/var/lib/weir");
    int directory = descend(AT_FDCWD, state, S_IRWXU);
    directory = descend(directory, WEIR_SOCKET_OUTER_DIRECTORY, WEIR_SOCKET_OUTER_MODE);
    directory = descend(directory, WEIR_SOCKET_INNER_DIRECTORY, WEIR_SOCKET_INNER_MODE);
    if (directory < 0)
        ngx_log_error(NGX_LOG_ERR, log, ngx_errno,
                      "weir: nginx will need a reload whenever weir starts, because it cannot open "
                      "%s/" WEIR_SOCKET_OUTER_DIRECTORY,
                      state);
    return directory;
}

static void close_reporter(void* data) {
    struct weir_reporter* reporter = data;
    if (reporter->timer.timer_set)
        ngx_del_timer(&reporter->timer);
    close_descriptor(&reporter->program);
    close_descriptor(&reporter->socket_directory);
    close_descriptor(&reporter->call);
    ngx_shm_free(&reporter->absence_is_logged);
}

ngx_int_t weir_reporter_open(struct weir_reporter* reporter, ngx_cycle_t* cycle) {
    reporter->absence_is_logged = (ngx_shm_t){.size = sizeof(ngx_atomic_t), .log = cycle->log};
    ngx_pool_cleanup_t* cleanup = ngx_pool_cleanup_add(cycle->pool, 0);
    if (!cleanup || !keep_variable(cycle, "WEIR_PIN_DIR") ||
        !keep_variable(cycle, "WEIR_STATE_DIR") ||
        ngx_shm_alloc(&reporter->absence_is_logged) != NGX_OK)
        return NGX_ERROR;
    reporter->program = open_pin();
    reporter->socket_directory = open_socket_directory(cycle->log);
    reporter->call = -1;
    cleanup->handler = close_reporter;
    cleanup->data = reporter;
    return NGX_OK;
}

static int call_service(int socket_directory) {
    if (socket_directory < 0)
        return -1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    ngx_sprintf((u_char*)address.sun_path, "/proc/self/fd/%d/" WEIR_SOCKET_NAME, socket_directory);
    int call = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (call >= 0 && connect(call, (struct sockaddr*)&address, sizeof address) != 0)
        close_descriptor(&call);
    return call;
}

static void receive_program(struct weir_reporter* reporter) {
    char byte;
    struct iovec data = {&byte, sizeof byte};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message = {
        .msg_iov = &data,
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sizeof control,
    };
    const ssize_t received = recvmsg(reporter->call, &message, MSG_CMSG_CLOEXEC);
    if (received < 0 && errno == EAGAIN)
        return;
    const struct cmsghdr* rights = received > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == CMSG_LEN(sizeof(int)))
        ngx_memcpy(&reporter->program, CMSG_DATA(rights), sizeof(int));
    close_descriptor(&reporter->call);
}

static void note_absence(struct weir_reporter* reporter, bool is_absent, ngx_err_t error) {
    if (reporter->knows_of_absence == is_absent)
        return;
    reporter->knows_of_absence = is_absent;
    if (!ngx_atomic_cmp_set((ngx_atomic_t*)reporter->absence_is_logged.addr, !is_absent, is_absent))
        return;
    if (is_absent) {
        ngx_log_error(NGX_LOG_ERR, ngx_cycle->log, error,
                      "weir: requests pass unlimited until weir runs with reported_ports");
    } else {
        ngx_log_error(NGX_LOG_NOTICE, ngx_cycle->log, 0, "weir: requests are limited again");
    }
}

void weir_reporter_ask(struct weir_reporter* reporter, struct weir_report* report, size_t size) {
    ngx_err_t error = 0;
    if (reporter->program >= 0) {
        union bpf_attr command;
        ngx_memzero(&command.test, sizeof command.test);
        command.test.prog_fd = (__u32)reporter->program;
        command.test.data_in = command.test.data_out = (uintptr_t)report;
        command.test.data_size_in = command.test.data_size_out = (__u32)size;
        if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &command, sizeof command.test) != 0)
            error = ngx_errno;
        /* After an error such as ENOMEM the program is still good, and may be the only one. */
        else if (report->answer == WEIR_REPORT_UNANSWERED)
            close_descriptor(&reporter->program);
    }
    note_absence(reporter, report->answer == WEIR_REPORT_UNANSWERED, error);
}

/* Without this, the first requests after a quiet time would be spent on finding weir gone. */
static void check(ngx_event_t* timer) {
    struct weir_reporter* reporter = timer->data;
    const bool was_calling = reporter->call >= 0;
    if (was_calling)
        receive_program(reporter);
    /* Port 0 is never a reported port, so this counts nowhere. */
    struct weir_report probe = {.format = WEIR_REPORT_FORMAT};
    weir_reporter_ask(reporter, &probe, sizeof probe);
    if (reporter->program < 0 && !was_calling)
        reporter->call = call_service(reporter->socket_directory);
    ngx_add_timer(timer, reporter->call >= 0 ? ANSWER_INTERVAL_MS : CHECK_INTERVAL_MS);
}

void weir_reporter_watch(struct weir_reporter* reporter, ngx_cycle_t* cycle) {
    reporter->timer =
        (ngx_event_t){.handler = check, .data = reporter, .log = cycle->log, .cancelable = 1};
    check(&reporter->timer);
}
