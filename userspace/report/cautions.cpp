#include "report/cautions.h"
#include "config/text.h"
#include "datapath/lifecycle/health.h"
#include "datapath/lifecycle/own_addresses.h"
#include "report/phrases.h"
#include "report/problems.h"

#include <algorithm>
#include <cstdint>

#include <fmt/format.h>
#include <map>

namespace weir {

namespace {

const std::map<std::uint16_t, std::string_view> other_protocols{
    {21, "FTP"},     {22, "SSH"},   {23, "Telnet"},       {25, "SMTP"},
    {53, "DNS"},     {110, "POP3"}, {143, "IMAP"},        {465, "SMTP"},
    {587, "SMTP"},   {853, "DNS"},  {993, "IMAP"},        {995, "POP3"},
    {3306, "MySQL"}, {3389, "RDP"}, {5432, "PostgreSQL"}, {6379, "Redis"}};

void caution_other_protocols(const Rule& rule, std::vector<std::string>& found) {
    const bool counts_requests = rule.count == Count::requests;
    for (const PortRange range : rule.ports)
        if ((counts_requests || rule.action == Action::reject) && range.first == range.last &&
            other_protocols.contains(range.first))
            found.push_back(
                fmt::format("rule \"{}\" {} in HTTP, but port {} is usually {}; for that, use {}",
                            rule.name, counts_requests ? "counts and answers" : "answers",
                            range.first, other_protocols.at(range.first),
                            counts_requests ? "count = \"connections\"" : "action = \"drop\""));
}

} // namespace

std::vector<std::string> cautions(const Config& config) {
    std::vector<std::string> found = describe(rule_problems(config));
    for (const Rule& rule : config.policy.rules) {
        if (rule.count == Count::requests && rule.covers(Protocol::tcp, 443) &&
            !any_contains(config.policy.reported_ports, 443))
            found.push_back(fmt::format(
                "rule \"{}\": TLS and HTTP/2 are opaque, so on port 443 each connection "
                "counts as one request; see `reported_ports` in docs/https.md",
                rule.name));
        caution_other_protocols(rule, found);
        if (rule.shared && !config.fleet && !config.interfaces.empty())
            found.push_back(fmt::format(
                "rule \"{}\" is shared, but without [fleet] this gateway counts alone", rule.name));
        if (constexpr std::uint64_t full_packet = 1500;
            rule.count == Count::bytes && rule.allowance() < full_packet)
            found.push_back(
                fmt::format("rule \"{}\": a packet of more than {} bytes will never pass",
                            rule.name, rule.allowance()));
        if (rule.penalty && (rule.count == Count::packets || rule.count == Count::bytes))
            found.push_back(
                fmt::format("rule \"{}\": {} can be forged, so anybody can set off this penalty "
                            "against an address that is not theirs",
                            rule.name, name_of(rule.count)));
    }
    for (const std::string& file : config.blank_files.names)
        found.push_back(
            fmt::format("{} is empty, as after a failed download, so it matches nobody; "
                        "fetch it again, or if that is meant, put a # comment in it",
                        quote(file)));
    for (const Network& own : own_addresses_in(config, config.policy.deny))
        found.push_back(caution_own_network("`deny`", own));
    if (!config.policy.deny.empty() && config.policy.rules.empty() && !config.fleet)
        found.emplace_back("`deny` holds on the ports that rules cover, and there are no rules");
    if (config.policy.client_header != usual_client_header && config.policy.trusted_proxies.empty())
        found.emplace_back(
            "`client_header` is read only from `trusted_proxies`, and there are none");
    for (const PortRange range : config.policy.reported_ports) {
        const Policy alone{.reported_ports = {range}};
        if (!config.policy.rules.empty() &&
            std::ranges::none_of(config.policy.rules,
                                 [&](const Rule& rule) { return alone.counts_reports(rule); }))
            found.push_back(
                fmt::format("no rule counts requests on the reported port {}", to_string(range)));
    }
    return found;
}

std::string caution_ban_has_no_effect(const Network& network) {
    return fmt::format("{} is in `allow` or `trusted_proxies`, so no ban drops its packets",
                       to_string(network));
}

std::string caution_own_network(std::string_view list, const Network& own) {
    return fmt::format("{} covers this gateway's own network, around {}, so its neighbours are "
                       "dropped, a load balancer too; put that network in `allow`, or the balancer "
                       "in `trusted_proxies`",
                       list, to_string(own));
}

std::string caution_ban_waits(const Override& exemption) {
    return fmt::format("{0} is allowed {1}, and a ban does not end that; `weir clear {0}` does",
                       to_string(exemption.network), for_another(exemption.left));
}

std::string caution_not_compared() {
    return "only root can see what is running, so this is not compared with it";
}

} // namespace weir
