#include "config/read_service.h"

#include <array>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <variant>

#include <fmt/format.h>
#include <unistd.h>

#include "config/errors.h"
#include "config/network.h"
#include "config/network_list.h"
#include "config/redis_url.h"
#include "config/text.h"

namespace weir {
namespace {

std::string as_file(const toml::node& node) { return file_named_at(node, as_text(node)); }

ResponderConfig read_responder(const toml::table& table) {
    const TableReader reader(table, {"page", "tls"});
    ResponderConfig responder;
    reader.read("page", responder.page, as_file);
    for (const toml::table* each : reader.tables("tls")) {
        const TableReader tls(*each, {"certificate", "private_key"});
        tls.require("certificate", "\"/etc/ssl/site.pem\"");
        tls.require("private_key", "\"/etc/ssl/site.key\"");
        TlsFiles& files = responder.tls.emplace_back();
        tls.read("certificate", files.certificate, as_file);
        tls.read("private_key", files.private_key, as_file);
    }
    return responder;
}

ListenAddress as_listen_address(const toml::node& node) {
    constexpr std::string_view scheme = "unix:";
    const std::string text = as_text(node);
    if (!text.starts_with(scheme)) {
        try {
            return parse_endpoint(text);
        } catch (const UsageError&) {
            throw UsageError(quote(text) + " will not do; write it like 127.0.0.1:9478, "
                                           "[::1]:9478 or unix:/run/weir/auth.sock");
        }
    }
    SocketPath path = text.substr(scheme.size());
    if (!path.starts_with('/') || path.size() > limits::socket_path_bytes ||
        has_control_character(path))
        throw UsageError(fmt::format("{} will not do; give an absolute path of up to {} bytes",
                                     quote(text), limits::socket_path_bytes));
    return path;
}

ForwardAuthConfig read_forward_auth(const toml::table& table) {
    const TableReader reader(table, {"listen", "callers"});
    reader.require("listen", "\"127.0.0.1:9478\"");
    ForwardAuthConfig config;
    reader.read("listen", config.listen, as_listen_address);
    NetworkLists().read(reader, "callers", config.callers, IfEmpty::refuses_clients);
    if (reader.has("callers") && config.callers.empty())
        reader.fail("callers",
                    "the list is empty, so nobody could call; add a value or remove the key");
    const auto* endpoint = std::get_if<Endpoint>(&config.listen);
    if (endpoint == nullptr && !config.callers.empty())
        reader.fail("callers", "a Unix socket's callers have no address; remove the key, and let "
                               "the permissions of the socket's directory decide");
    if (endpoint != nullptr && config.callers.empty() &&
        !any_contains({parse_network("127.0.0.0/8"), parse_network("::1")}, endpoint->address))
        reader.fail("callers",
                    "missing; a caller can get any address refused, so list the web "
                    "servers, like callers = [\"172.17.0.0/16\"], or listen on loopback");
    return config;
}

FleetConfig read_fleet(const toml::table& table, Purpose purpose) {
    const TableReader reader(table, {"redis", "node", "ca"});
    std::array<char, 256> host_name{};
    gethostname(host_name.data(), host_name.size() - 1);
    const char* from_environment = std::getenv("WEIR_REDIS");
    FleetConfig fleet{from_environment != nullptr ? from_environment : "", host_name.data()};
    reader.read("redis", fleet.redis, as_text);
    reader.read("node", fleet.node, as_text);
    reader.read("ca", fleet.ca, as_file);
    if (purpose == Purpose::rules_only)
        return fleet;
    if (fleet.redis.empty())
        reader.fail("redis", "missing; add a line with the server's URL, or set WEIR_REDIS");
    try {
        parse_redis_url(fleet.redis, fleet.ca);
    } catch (const UsageError& error) {
        reader.fail("redis", error.what());
    }
    if (!is_made_of(fleet.node, ".-_") || fleet.node.size() > 64)
        reader.fail("node",
                    quote(fleet.node) +
                        " will not do; use up to 64 letters, digits, dots, dashes and underscores");
    return fleet;
}

} // namespace

void read_service_tables(const TableReader& top, Config& config, Purpose purpose) {
    if (const toml::table* table = top.table("fleet"))
        config.fleet = read_fleet(*table, purpose);
    if (const toml::table* table = top.table("responder"))
        config.responder = read_responder(*table);
    if (const toml::table* table = top.table("forward_auth"))
        config.forward_auth = read_forward_auth(*table);
    if (const toml::table* table = top.table("metrics")) {
        const TableReader reader(*table, {"listen"});
        reader.require("listen", "\"127.0.0.1:9477\"");
        reader.read("listen", config.metrics,
                    [](const toml::node& node) { return parse_endpoint(as_text(node)); });
    }
}

} // namespace weir
