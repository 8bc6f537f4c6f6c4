#include "forward_auth/listener.h"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <system_error>
#include <variant>

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "config/text.h"
#include "datapath/sys/netlink.h"

namespace weir::forward_auth {
namespace {

union SocketAddress {
    sockaddr_storage storage;
    sockaddr any;
    sockaddr_in ipv4;
    sockaddr_in6 ipv6;
    sockaddr_un local;
};

SocketAddress socket_address(const ListenAddress& address) {
    SocketAddress result{};
    const auto* endpoint = std::get_if<Endpoint>(&address);
    if (endpoint == nullptr) {
        result.local.sun_family = AF_UNIX;
        std::get<SocketPath>(address).copy(result.local.sun_path, limits::socket_path_bytes);
    } else if (endpoint->address.family == Family::ipv4) {
        result.ipv4.sin_family = AF_INET;
        result.ipv4.sin_port = htons(endpoint->port);
        std::memcpy(&result.ipv4.sin_addr, endpoint->address.bytes.data(), sizeof(in_addr));
    } else {
        result.ipv6.sin6_family = AF_INET6;
        result.ipv6.sin6_port = htons(endpoint->port);
        std::memcpy(&result.ipv6.sin6_addr, endpoint->address.bytes.data(), sizeof(in6_addr));
    }
    return result;
}

/// All zero if `ask` fails.
SocketAddress address_from(int (*ask)(int, sockaddr*, socklen_t*), int socket) {
    SocketAddress address{};
    socklen_t size = sizeof(address);
    ask(socket, &address.any, &size);
    return address;
}

Descriptor open_socket(const SocketAddress& address) {
    return {socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
            "open a socket"};
}

/// A process that is killed leaves its socket's file behind.
void remove_if_abandoned(const SocketAddress& address) {
    std::error_code absent;
    if (is_socket(std::filesystem::symlink_status(address.local.sun_path, absent)) &&
        connect(open_socket(address).get(), &address.any, sizeof(address.local)) < 0 &&
        errno == ECONNREFUSED)
        unlink(address.local.sun_path);
}

void bind_to_path(const Descriptor& listener, const SocketAddress& address) {
    remove_if_abandoned(address);
    checked(bind(listener.get(), &address.any, sizeof(address.local)), "bind");
    checked(fchmodat(AT_FDCWD, address.local.sun_path, 0666, AT_SYMLINK_NOFOLLOW), "set its mode");
}

void bind_to_port(const Descriptor& listener, const SocketAddress& address) {
    const int on = 1;
    checked(setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)), "set options");
    checked(setsockopt(listener.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)), "set options");
    checked(bind(listener.get(), &address.any, sizeof(address)), "bind");
}

} // namespace

Descriptor listen_on(const ListenAddress& address) {
    const SocketAddress where = socket_address(address);
    const bool is_path = where.any.sa_family == AF_UNIX;
    try {
        Descriptor listener = open_socket(where);
        (is_path ? bind_to_path : bind_to_port)(listener, where);
        // Calls wait in this queue while the service restarts.
        checked(listen(listener.get(), SOMAXCONN), "listen");
        return listener;
    } catch (const std::system_error& error) {
        throw std::runtime_error("cannot serve forward auth on " + printable(to_string(address)) +
                                 ": " + error.code().message() + "; choose another `listen`" +
                                 (is_path ? ", which under systemd must be in /run/weir" : ""));
    }
}

bool listens_on(const Descriptor& listener, const ListenAddress& address) {
    const SocketAddress bound = address_from(getsockname, listener.get());
    const SocketAddress wanted = socket_address(address);
    std::error_code absent;
    return std::memcmp(&bound.storage, &wanted.storage, sizeof(bound.storage)) == 0 &&
           (bound.any.sa_family != AF_UNIX ||
            std::filesystem::is_socket(bound.local.sun_path, absent));
}

void stop_listening(const Descriptor& listener) {
    const SocketAddress bound = address_from(getsockname, listener.get());
    shutdown(listener.get(), SHUT_RDWR);
    if (bound.any.sa_family == AF_UNIX)
        remove_if_abandoned(bound);
}

std::optional<Network> peer_of(int connection) {
    const SocketAddress peer = address_from(getpeername, connection);
    return address_in(&peer.any);
}

} // namespace weir::forward_auth
