#include "fleet/releases.h"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "config/errors.h"
#include "config/read.h"
#include "config/text.h"
#include "config/write.h"
#include "fleet/scripts.h"

namespace weir {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NodeReport, revision, release, error, is_local, has_left)

namespace {

// Each script returns the release that it settled on, and whether anything changed.
constexpr std::string_view deciding = R"(
local target = redis.call('HMGET', 'weir:target', 'revision', 'all', 'staged', 'nodes')
local all, staged = tonumber(target[2]) or 0, tonumber(target[3]) or 0
local function field_of(number, name) return redis.call('HGET', 'weir:release:' .. number, name) end
local function aim(new_all, new_staged, nodes)
    local number = new_staged > 0 and new_staged or new_all
    if new_all == all and new_staged == staged and nodes == (target[4] or '') then return {number, 0} end
    local revision = math.max(now_us, (tonumber(target[1]) or 0) + 1)
    redis.call('HSET', 'weir:meta', 'format', format)
    redis.call('HSET', 'weir:target', 'revision', digits(revision), 'all', new_all, 'staged', new_staged, 'nodes', nodes)
    announce('target', '', '')
    return {number, 1}
end
)";

constexpr std::string_view publishing = R"(
local rules, nodes, note = ARGV[1], ARGV[2], ARGV[3]
local number
if field_of(staged, 'rules') == rules then
    number = staged
elseif field_of(all, 'rules') == rules then
    number = all
else
    number = redis.call('HINCRBY', 'weir:meta', 'last', 1)
    redis.call('DEL', 'weir:release:' .. number)
    redis.call('HSET', 'weir:release:' .. number, 'rules', rules, 'note', note, 'created', time[1], 'previous', all)
    redis.call('ZADD', 'weir:releases', number, number)
    for _, old in ipairs(redis.call('ZRANGE', 'weir:releases', 0, -101)) do
        if tonumber(old) ~= all then
            redis.call('DEL', 'weir:release:' .. old)
            redis.call('ZREM', 'weir:releases', old)
        end
    end
end
if nodes == '' or number == all then return aim(number, 0, '') end
return aim(all, number, nodes)
)";

constexpr std::string_view promoting = "return aim(staged > 0 and staged or all, 0, '')";

constexpr std::string_view rolling_back = R"(
local to = tonumber(ARGV[1]) or (staged > 0 and all) or tonumber(field_of(all, 'previous'))
if not to or not field_of(to, 'rules') then return {0, 0} end
return aim(to, 0, '')
)";

Decision decide(Redis& redis, std::string_view body, const Words& arguments) {
    const Reply reply = redis.run(script(std::string(deciding) + std::string(body)), {}, arguments);
    return {reply[0].number(), reply[1].number() != 0};
}

Release describe_release(Redis& redis, std::uint64_t number) {
    const Reply fields =
        redis.call({"HMGET", fmt::format("weir:release:{}", number), "note", "created"});
    return {number, "", fields[0].text,
            std::chrono::sys_seconds(std::chrono::seconds(fields[1].number() & 0xffffffff))};
}

Node parse_node(const std::string& name, std::string_view text, std::uint64_t now_ms) {
    Node node{escaped(name), {}, {}};
    const std::size_t space = std::min(text.find(' '), text.size());
    const std::uint64_t seen_ms =
        std::min(parse_unsigned(text.substr(0, space)).value_or(0), now_ms);
    node.silent_for = std::chrono::milliseconds(now_ms - seen_ms);
    try {
        node.report = nlohmann::json::parse(text.substr(space)).get<NodeReport>();
    } catch (const nlohmann::json::exception&) {
        node.report.error = "its report in Redis is malformed";
    }
    return node;
}

} // namespace

Policy Release::policy() const {
    if (rules.size() > limits::file_mebibytes << 20)
        throw std::runtime_error(
            fmt::format("release {} is larger than {} MiB", number, limits::file_mebibytes));
    Policy parsed =
        parse_config(rules, fmt::format("release {}", number), Purpose::rules_only).policy;
    if (parsed.rules.empty())
        throw std::runtime_error(fmt::format("release {} is malformed: it has no rules", number));
    return parsed;
}

std::uint64_t Target::release_for(const std::string& node) const {
    return std::ranges::find(staged_nodes, node) != staged_nodes.end() ? staged : all;
}

Target parse_target(const Reply& fields) {
    return {fields[0].number(), fields[1].number(), fields[2].number(), split(fields[3].text, ',')};
}

Target read_target(Redis& redis) {
    return parse_target(redis.run(
        script("return redis.call('HMGET', 'weir:target', 'revision', 'all', 'staged', 'nodes')"),
        {}, {}));
}

Release read_release(Redis& redis, std::uint64_t number) {
    Release release = describe_release(redis, number);
    release.rules = redis.call({"HGET", fmt::format("weir:release:{}", number), "rules"}).text;
    if (release.rules.empty())
        throw std::runtime_error(
            fmt::format("Redis has no release {}; `weir fleet status` lists them", number));
    return release;
}

std::vector<Release> list_releases(Redis& redis) {
    std::vector<Release> releases;
    for (const Reply& number : redis.call({"ZREVRANGE", "weir:releases", "0", "100"}).items)
        releases.push_back(describe_release(redis, number.number()));
    return releases;
}

std::vector<Node> list_nodes(Redis& redis) {
    const Reply reply =
        redis.run(script("return {digits(now_ms), redis.call('HGETALL', 'weir:nodes')}"), {}, {});
    std::vector<Node> nodes;
    for (std::size_t at = 0; at < reply[1].items.size(); at += 2)
        nodes.push_back(parse_node(reply[1][at].text, reply[1][at + 1].text, reply[0].number()));
    std::ranges::sort(nodes, {}, &Node::name);
    return nodes;
}

std::string serialise(const NodeReport& report) {
    return nlohmann::json(report).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Decision publish_release(Redis& redis, const Policy& policy, const std::vector<std::string>& nodes,
                         const std::string& note) {
    return decide(redis, publishing,
                  {write_toml(policy), fmt::format("{}", fmt::join(nodes, ",")), note});
}

Decision promote_release(Redis& redis) {
    const Decision decision = decide(redis, promoting, {});
    if (decision.number == 0)
        throw std::runtime_error(
            "there is no release to promote; stage one with `weir fleet release --nodes`");
    return decision;
}

Decision roll_back(Redis& redis, std::optional<std::uint64_t> to) {
    const Decision decision = decide(redis, rolling_back, {to ? std::to_string(*to) : ""});
    if (decision.number == 0)
        throw std::runtime_error(
            fmt::format("Redis has no {} to go back to; give --to a number that `weir fleet "
                        "status` lists, or release the earlier file again",
                        to ? fmt::format("release {}", *to) : "earlier release"));
    return decision;
}

} // namespace weir
