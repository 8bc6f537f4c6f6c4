#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "config/duration.h"
#include "config/network.h"

namespace weir {

namespace limits {
constexpr std::size_t rules = 256;
constexpr std::size_t interfaces = 64;
constexpr std::size_t networks = 250'000;  ///< In all lists together.
constexpr std::size_t port_ranges = 4'000; ///< In all rules together.
constexpr std::size_t patterns = 10'000;   ///< Methods, hosts and paths, in all rules together.
constexpr std::size_t fields =
    32; ///< Different headers, cookies and arguments in all keys together.
constexpr std::size_t path_shapes = 15; ///< Different sets of segments that patterns have `*` for.
constexpr std::size_t response_rules = 16;
constexpr std::size_t open_rules = 4; ///< That count open connections, on one port.
constexpr std::size_t key_parts = 8;
constexpr std::size_t path_bytes = 1024;
constexpr std::size_t host_bytes = 253;
constexpr std::size_t token_bytes = 128; ///< Of a method, or a field's name.
constexpr std::size_t name_bytes = 64;
constexpr std::size_t socket_path_bytes = 107;
constexpr std::size_t file_mebibytes = 16;
constexpr std::size_t included_files = 1000;
constexpr std::size_t nesting = 16; ///< Of lists and tables in a value, and parts in a key.
constexpr std::size_t owner_bytes = 128;
constexpr std::uint64_t capacity = 1U << 24;
constexpr std::uint64_t limit = 100'000'000'000'000;
} // namespace limits

enum class XdpMode { automatic, native, generic };
enum class Protocol { tcp, udp, icmp };
enum class Count { requests, connections, packets, bytes, open_connections };
enum class Action { reject, drop, observe };
enum class Algorithm { fixed, bucket };

/// How each value is written, in the order of its enum.
constexpr std::array<std::string_view, 3> names_of(XdpMode /*unused*/) {
    return {"auto", "native", "generic"};
}
constexpr std::array<std::string_view, 3> names_of(Protocol /*unused*/) {
    return {"tcp", "udp", "icmp"};
}
constexpr std::array<std::string_view, 5> names_of(Count /*unused*/) {
    return {"requests", "connections", "packets", "bytes", "open_connections"};
}
constexpr std::array<std::string_view, 3> names_of(Action /*unused*/) {
    return {"reject", "drop", "observe"};
}
constexpr std::array<std::string_view, 2> names_of(Algorithm /*unused*/) {
    return {"fixed", "bucket"};
}

template <typename Enum> constexpr std::string_view name_of(Enum value) {
    return names_of(value).at(static_cast<std::size_t>(value));
}

struct PortRange {
    std::uint16_t first = 0;
    std::uint16_t last = 0;

    bool operator==(const PortRange&) const = default;
};

std::string to_string(PortRange range);
bool any_contains(const std::vector<PortRange>& ranges, std::uint16_t port);

using StatusRange = PortRange;

struct KeyPart {
    enum class Kind { header, cookie, query, ip, host, path };

    Kind kind = Kind::ip;
    std::string name{}; ///< A field's, in lower case.

    [[nodiscard]] bool is_field() const { return kind < Kind::ip; }
    std::strong_ordering operator<=>(const KeyPart&) const = default;
};

constexpr std::array<std::string_view, 6> names_of(KeyPart::Kind /*unused*/) {
    return {"header", "cookie", "query", "ip", "host", "path"};
}
std::string to_string(const KeyPart& part);

/// A client that a rule refuses `after` times in one window is banned for `lasts`.
struct BanTerms {
    std::uint64_t after = 0;
    Duration lasts{};

    bool operator==(const BanTerms&) const = default;
};

struct Rule {
    std::string name;
    Protocol protocol = Protocol::tcp;
    std::vector<PortRange> ports;
    Count count = Count::requests;
    std::uint64_t limit = 0;
    Duration window{}; ///< Zero for open connections.
    Action action = Action::reject;
    unsigned status = 503;
    Algorithm algorithm = Algorithm::fixed;
    std::optional<std::uint64_t> burst;
    std::optional<Duration> penalty;
    std::optional<BanTerms> ban;
    std::vector<KeyPart> key{KeyPart{}};
    unsigned ipv4_prefix = 32;
    unsigned ipv6_prefix = 64;
    bool shared = false;
    std::vector<std::string> interfaces;
    std::vector<Network> sources;
    std::vector<Network> except_sources;
    std::vector<Network> destinations;
    std::vector<std::string> methods;
    std::vector<std::string> hosts;
    std::vector<std::string> paths;
    std::vector<std::string> except_paths;
    std::vector<StatusRange> responses; ///< If there are any, only requests that get one count.

    [[nodiscard]] bool counts_connections() const {
        return count == Count::connections || count == Count::open_connections;
    }
    [[nodiscard]] bool has_in_key(KeyPart::Kind kind) const;
    [[nodiscard]] bool has_request_key() const;
    [[nodiscard]] bool has_request_conditions() const {
        return !methods.empty() || !hosts.empty() || !paths.empty();
    }
    /// Whether it cannot decide before a request's head is complete.
    [[nodiscard]] bool reads_head() const {
        return has_request_key() || has_request_conditions() || !except_paths.empty();
    }

    /// The most that can pass at once.
    [[nodiscard]] std::uint64_t allowance() const { return burst.value_or(limit); }
    [[nodiscard]] bool covers(Protocol other_protocol, std::uint16_t port) const;
    /// Whether `sources` and `except_sources` leave this address to the rule.
    [[nodiscard]] bool covers_source(const Network& address) const;
    /// How many bits of this address make one client.
    [[nodiscard]] unsigned prefix_for(const Network& address) const;
    /// A rule keeps its counts while this stays the same. Its digest names them in Redis.
    [[nodiscard]] std::string counts_identity() const;

    bool operator==(const Rule&) const = default;
};

constexpr std::string_view usual_client_header = "x-forwarded-for";

/// What is limited, as opposed to where weir runs.
struct Policy {
    std::vector<Network> allow{};
    std::vector<Network> deny{};
    std::vector<Network> trusted_proxies{};
    std::vector<PortRange> reported_ports{};
    std::vector<Rule> rules{};
    std::string client_header{usual_client_header}; ///< In lower case.

    /// The different headers, cookies and arguments in the keys, in order.
    [[nodiscard]] std::vector<KeyPart> fields() const;

    /// Whether the rule counts requests, and on some of its ports from reports.
    [[nodiscard]] bool counts_reports(const Rule& rule) const;
    /// Whether it counts anything from packets.
    [[nodiscard]] bool counts_packets(const Rule& rule) const;

    /// From every count and ban.
    [[nodiscard]] bool exempts(const Network& network) const;

    bool operator==(const Policy&) const = default;
};

struct TlsFiles {
    std::string certificate;
    std::string private_key;

    bool operator==(const TlsFiles&) const = default;
};

/// Paths are absolute.
struct ResponderConfig {
    std::optional<std::string> page;
    std::vector<TlsFiles> tls;

    [[nodiscard]] bool is_wanted() const { return page || !tls.empty(); }
    bool operator==(const ResponderConfig&) const = default;
};

using SocketPath = std::string;
using ListenAddress = std::variant<Endpoint, SocketPath>;

/// "127.0.0.1:9478" or "unix:/run/weir/auth.sock".
std::string to_string(const ListenAddress& address);

struct ForwardAuthConfig {
    ListenAddress listen;
    std::vector<Network> callers; ///< If there are none, anybody who can connect may call.

    bool operator==(const ForwardAuthConfig&) const = default;
};

struct FleetConfig {
    std::string redis; ///< A URL, with the password.
    std::string node;
    std::string ca{};

    bool operator==(const FleetConfig&) const = default;
};

/// Lists that had nothing in them when they were read. That makes no configuration another.
struct BlankFiles {
    std::set<std::string> names;

    bool operator==(const BlankFiles& /*other*/) const { return true; }
};

struct Config {
    std::vector<std::string> interfaces;
    XdpMode xdp_mode = XdpMode::automatic;
    std::uint32_t capacity = 1'000'000;
    Policy policy;
    ResponderConfig responder;
    std::optional<ForwardAuthConfig> forward_auth;
    std::optional<Endpoint> metrics;
    std::optional<FleetConfig> fleet;
    BlankFiles blank_files;

    bool operator==(const Config&) const = default;
};

bool any_contains(const std::vector<Network>& networks, const Network& address);

/// Throws UsageError, with the names that there are, if no rule has this one.
std::size_t find_rule(const Policy& policy, std::string_view name);

/// "10 per 1s", or for open connections "10 at once".
std::string describe_limit(const Rule& rule);

/// One line for people: "10 requests per 1s on tcp 80, 8000-8099: reject with 503".
std::string describe(const Rule& rule);

/// Every list of networks in it, in a fixed order.
std::vector<std::vector<Network>*> network_lists(Policy& policy);

/// What in `config` cannot be relied on without `weir run`.
std::vector<std::string_view> tables_needing_service(const Config& config);

} // namespace weir
