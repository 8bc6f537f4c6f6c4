#include "report/for_people.h"

#include <fmt/format.h>

#include "report/table.h"

namespace weir {
namespace {

using std::to_string;

std::string section(const std::vector<Row>& rows, std::string_view alignment) {
    return rows.size() > 1 ? '\n' + format_table(rows, alignment) : "";
}

std::string interfaces_table(const std::vector<Attachment>& attachments) {
    std::vector<Row> rows{{"INTERFACE", "XDP MODE", "WHY"}};
    for (const Attachment& each : attachments) {
        const bool goes_round = each.mode == XdpMode::native && each.replies_at_tc;
        rows.push_back(
            {each.interface, std::string(name_of(each.mode)),
             each.reason +
                 (goes_round ? "; answers leave by tc, because the NIC strips VLAN tags" : "")});
    }
    return format_table(rows, "<<<");
}

} // namespace

std::string to_text(const Counts& counts) {
    std::vector<Row> rules{
        {"RULE", "COUNTS", "PASSED", "LIMITED", "WOULD LIMIT", "OPAQUE", "KEYS", "OVER"}};
    std::vector<Row> keys{{"RULE", "KEY", "COUNT", "STATE", "RESETS IN"}};
    for (const RuleCounts& rule : counts.rules) {
        rules.push_back({rule.name, std::string(name_of(rule.unit)), to_string(rule.tally.passed),
                         to_string(rule.tally.limited), to_string(rule.tally.would_limit),
                         to_string(rule.tally.opaque), to_string(rule.keys),
                         to_string(rule.keys_over)});
        for (const KeyCount& key : rule.top)
            keys.push_back({rule.name, key.key, to_string(key.count), key.over ? "over" : "ok",
                            format_roughly(key.resets_in)});
    }
    std::vector<Row> outcomes{{"OUTCOME", "COUNT"}};
    for (const auto& [name, count] : counts.outcomes)
        if (count != 0)
            outcomes.push_back({std::string(name), to_string(count)});
    return format_table(rules, "<<>>>>>>") + section(keys, "<<><>") + section(outcomes, "<>");
}

std::string to_text(const Status& status) {
    const Policy& policy = status.manifest.config.policy;
    std::vector<Row> rules{{"RULE", "LIMIT"}};
    for (const Rule& rule : policy.rules)
        rules.push_back({rule.name, describe(rule)});
    std::string text = interfaces_table(status.manifest.attachments) + section(rules, "<<") + '\n';
    text += format_table(
        {{"Rules from:", describe(status.manifest.origin) +
                             (policy.rules.empty() ? " (none, so nothing is limited)" : "")},
         {"Allowed networks:", to_string(policy.allow.size())},
         {"Keys:", fmt::format("{} of {}", status.counts.keys, status.counts.capacity)},
         {"Kernel memory:", fmt::format("{} MiB", (status.kernel_bytes >> 20) + 1)},
         {"weir run:", status.service_is_running ? "up" : "not running"}},
        "<<");
    for (const std::string& problem : status.problems)
        text += fmt::format("\nProblem: {}\n", problem);
    return text;
}

std::string to_text(const Change& change, bool done) {
    if (change.differences.empty())
        return done ? "Nothing changed.\n" : "Valid. Nothing would change.\n";
    std::string text = fmt::format("{}\n  {}\n", done ? "Changed:" : "Valid. It would change:",
                                   fmt::join(change.differences, "\n  "));
    for (const Attachment& each : change.attachments)
        if (done)
            text += fmt::format("On {} in {} mode: {}.\n", each.interface, name_of(each.mode),
                                each.reason);
    return text;
}

} // namespace weir
