#include "report/problems.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "config/text.h"

namespace weir {
namespace {

using enum Problem::Kind;

constexpr auto problem_texts = std::to_array<std::pair<Problem::Kind, std::string_view>>({
    {interface_deleted, "{interface} was deleted, so nothing on it is limited; `weir run` attaches "
                        "when it is back, or logs why it cannot, and so does `weir apply`"},
    {filters_removed, "weir's tc filters on {interface} were removed, so requests are not counted "
                      "or answered; run `weir apply`"},
    {filter_ahead, "another tc filter or tcx program on {interface} comes before weir's, and a "
                   "request that it matches may be neither counted nor answered; run `weir apply`, "
                   "and if this stays, give it a later priority than weir's, which `tc filter show "
                   "dev {interface} ingress` and `egress` list"},
    {vlan_added,
     "{interface} has gained a VLAN, whose tag weir's answers would lose; run `weir apply`"},
    {unknown_interface,
     "packets for a rule's port come from {interface}, which weir does not know, so they are not "
     "limited; add {interface}, or what it is a member of, to `interfaces`, and run `weir apply`"},
    {mostly_unreadable, "weir cannot read most packets ({events} so far), and no rule has counted "
                        "any; unless that is a flood of junk, set xdp_mode to \"generic\""},
    {syns_unseen, "the server accepts connections on port {port} whose packets weir never sees, so "
                  "they are not limited; add the interface by which they arrive to `interfaces`: a "
                  "tunnel's own, or for a veth that is fed by a redirect, the one before it"},
    {tunnelled,
     "the server accepts connections on port {port} inside a tunnel or PPPoE, where weir does not "
     "limit them; add the tunnel's own interface to `interfaces` (for GRE or IP in IP, the port to "
     "`reported_ports`), or if they are not clients', put them in `allow`"},
    {wrong_way, "requests for port {port} only leave by weir's interfaces, as to a backend or a "
                "container, and weir limits what arrives; give the rule the port, and weir the "
                "interface, that clients connect to, or if a proxy here ends their TLS, send them "
                "through `lo` first, as under HAProxy in /usr/share/doc/weir/docs/https.md"},
    {replies_unseen, "the server's replies leave by an interface that weir does not see, so "
                     "connections are not proved and their requests are not counted; add that "
                     "interface to `interfaces`, or count connections"},
    {syns_unprovable, "weir sees no reply from port {port}, so it counts SYNs there without proof, "
                      "and forged ones can get a client refused, penalised or banned; add the "
                      "interface by which the replies leave to `interfaces`"},
    {some_replies_unseen,
     "weir does not see the replies from port {port} to some clients, so it counts their "
     "connections without proof, and forged ones can get them refused; add the interface by which "
     "those replies leave to `interfaces`"},
    {ends_unseen, "weir does not see all replies from port {port}, so it cannot tell which "
                  "connections are open, and leaves those unlimited; add the interface by which "
                  "the replies leave to `interfaces`"},
    {not_http,
     "the traffic on port {port} is not HTTP, so each connection counts as one request, and a "
     "refused client may get an HTTP answer; give its rule count = \"connections\""},
    {proxy_protocol,
     "a trusted proxy speaks the PROXY protocol, which weir does not read, so its clients are not "
     "limited; add the port to `reported_ports`, and have the web server take the client from that "
     "protocol, as in /usr/share/doc/weir/docs/https.md"},
    {proxy_names_nobody,
     "no request from a trusted proxy has named a client in {header}, so none is limited; have the "
     "proxy add that header, in cleartext HTTP/1.x, or set `client_header`"},
    {client_unreadable, "in {events} requests from a trusted proxy, {header} had no address in the "
                        "client's place, so they share the proxy's count; have the proxy put the "
                        "client's address there, or set `client_header`"},
    {dominant_client,
     "{header} names {address} as the client of nearly all requests, so they share one count; if "
     "it is a load balancer, add {address} to `trusted_proxies`, and have it name its own clients"},
    {table_full, "{events} events passed uncounted because the table was full; raise `capacity`"},
    {buffers_full,
     "many sources have filled the room for requests that are under way, so {events} times one was "
     "not checked in full; add an `open_connections` rule, or ban their networks"},
    {over_share,
     "{events} of the sources hold their whole share of the room for requests that are under way, "
     "so their own segments wait; if one is a proxy, add it to `trusted_proxies`"},
    {lock_held, "another weir command is changing something, or was suspended while it did, and "
                "other changes wait for it; resume or end it: `lslocks` names it"},
    {fleet, "{error}"},
    {service_needed, "`weir run` is needed for {tables}, and is not running; limits that are "
                     "counted from packets hold without it"},
    {reload_failed, "the last reload failed, so the file is not what is in force: {error}"},
    {store_failed, "{error}; stored bans may not be in force, and new ones end when weir stops. If "
                   "the file is damaged, move it away and run `weir apply`"},
    {no_reports, "port {port} gets connections and no reports, so its requests are not limited; "
                 "install weir's nginx module and reload nginx, or set up [forward_auth], as in "
                 "/usr/share/doc/weir/docs/https.md"},
    {no_reports_from_module,
     "port {port} gets connections and no reports, so its requests are not limited, though nginx's "
     "module is loaded; if a router passes them to a Unix socket, have it send the PROXY protocol, "
     "as in /usr/share/doc/weir/docs/https.md, and otherwise look for `weir off`, or for another "
     "server on that port"},
    {reported_as_other_port,
     "port {port} gets connections and no reports, so its requests are not limited, while the web "
     "server reports port {other_port}; if one is forwarded to the other, name both in "
     "`reported_ports` and in the rules' `ports`"},
    {reports_without_packets,
     "the web server reports port {port}, for which weir sees no packet, so bans drop nothing; if "
     "clients connect to another port, name both in `reported_ports` and in the rules' `ports`, "
     "and otherwise add the interface by which they arrive to `interfaces`"},
    {own_clients, "nearly all requests on port {port} come from the gateway's own address, and are "
                  "not limited; if a relay such as docker-proxy hides the clients, publish the "
                  "port by DNAT, or have the relay name them and add it to `trusted_proxies`; if "
                  "they are health checks, add that address to `allow`"},
    {rule_needs_report, "rule \"{rule}\" counts 499, which only nginx knows of, on a port that is "
                        "not reported; add all its ports to `reported_ports`"},
    {rule_names_interfaces, "rule \"{rule}\" has no effect on a reported port, because a report "
                            "arrives on no interface; remove its `interfaces`"},
    {rule_names_destinations,
     "rule \"{rule}\" has no effect on requests that come by forward auth, because a call does not "
     "give the server's address; remove its `destinations`, or use `hosts`"},
    {rule_needs_status,
     "rule \"{rule}\" counts no request that comes by forward auth, because a call does not give "
     "the response's status; remove its `responses`, or use weir's nginx module"},
});
static_assert(problem_texts.size() == Problem::kinds);

std::string header_name(const std::string& header) {
    return header == usual_client_header ? "X-Forwarded-For" : header;
}

} // namespace

std::string describe(const Problem& problem) {
    const auto* const found = std::ranges::find_if(
        problem_texts, [&](const auto& each) { return each.first == problem.kind; });
    return fmt::format(
        fmt::runtime(found->second), fmt::arg("interface", escaped(problem.interface)),
        fmt::arg("events", problem.events), fmt::arg("error", problem.error),
        fmt::arg("tables", fmt::format("{}", fmt::join(problem.tables, " and "))),
        fmt::arg("port", problem.port), fmt::arg("other_port", problem.other_port),
        fmt::arg("rule", problem.rule), fmt::arg("header", header_name(problem.header)),
        fmt::arg("address", to_string(problem.address)));
}

std::vector<std::string> describe(const std::vector<Problem>& problems) {
    std::vector<std::string> lines;
    lines.reserve(problems.size());
    for (const Problem& problem : problems)
        lines.push_back(describe(problem));
    return lines;
}

} // namespace weir
