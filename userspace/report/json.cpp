#include "report/json.h"

#include <nlohmann/json.hpp>

#include "config/write.h"

namespace weir {
namespace {

using Json = nlohmann::ordered_json;

std::string line_of(const Json& json) {
    return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

double seconds(Duration duration) {
    return static_cast<double>(std::chrono::ceil<std::chrono::milliseconds>(duration).count()) /
           1000;
}

Json json_of(const KeyCount& key) {
    return {{"key", key.key},
            {"count", key.count},
            {"over", key.over},
            {"resets_in", seconds(key.resets_in)}};
}

Json json_of(const Attachment& attachment) {
    return {{"name", attachment.interface},
            {"mode", name_of(attachment.mode)},
            {"reason", attachment.reason},
            {"replies_at", attachment.replies_at_tc ? "tc" : "xdp"}};
}

Json json_of(const Rule& rule) { return Json::parse(write_json(rule)); }
Json json_of(const RuleCounts& rule);

template <typename Value> Json list_of(const std::vector<Value>& values) {
    Json list = Json::array();
    for (const Value& value : values)
        list.push_back(json_of(value));
    return list;
}

Json json_of(const RuleCounts& rule) {
    return {{"name", rule.name},
            {"unit", name_of(rule.unit)},
            {"passed", rule.tally.passed},
            {"limited", rule.tally.limited},
            {"would_limit", rule.tally.would_limit},
            {"opaque", rule.tally.opaque},
            {"keys", rule.keys},
            {"keys_over", rule.keys_over},
            {"top", list_of(rule.top)}};
}

} // namespace

std::string to_json(const Counts& counts) {
    Json outcomes;
    for (const auto& [name, count] : counts.outcomes)
        outcomes[std::string(name)] = count;
    return line_of({{"rules", list_of(counts.rules)}, {"outcomes", outcomes}});
}

std::string to_json(const Status& status) {
    const Manifest& manifest = status.manifest;
    return line_of({{"interfaces", list_of(manifest.attachments)},
                    {"rules_from", describe(manifest.origin)},
                    {"rules", list_of(manifest.config.policy.rules)},
                    {"allowed_networks", manifest.config.policy.allow.size()},
                    {"table",
                     {{"keys", status.counts.keys},
                      {"capacity", status.counts.capacity},
                      {"kernel_bytes", status.kernel_bytes}}},
                    {"service_running", status.service_is_running},
                    {"problems", status.problems}});
}

std::string to_json(const Change& change) {
    return line_of({{"changed", !change.differences.empty()},
                    {"differences", change.differences},
                    {"interfaces", list_of(change.attachments)}});
}

} // namespace weir
