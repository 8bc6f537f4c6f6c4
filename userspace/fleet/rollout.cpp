#include "fleet/rollout.h"

#include <algorithm>
#include <thread>

#include <fmt/format.h>

#include "config/errors.h"
#include "config/text.h"
#include "config/write.h"

namespace weir {
namespace {

void require_followers(const std::vector<Node>& known, const std::vector<std::string>& named) {
    for (const std::string& name : named) {
        const auto node = std::ranges::find(known, name, &Node::name);
        if (node == known.end())
            throw UsageError(
                fmt::format("no gateway is named {}; `weir fleet status` lists them", quote(name)));
        if (node->report.is_local)
            throw UsageError(fmt::format(
                "{} has rules of its own, and follows no release; remove them from its file",
                name));
    }
}

std::vector<std::string> awaited_nodes(const std::vector<Node>& known,
                                       const std::vector<std::string>& named) {
    require_followers(known, named);
    std::vector<std::string> awaited = named;
    for (const Node& node : known)
        if (named.empty() && node.is_live() && !node.report.is_local)
            awaited.push_back(node.name);
    return awaited;
}

/// One that cannot be read counts as empty: a good release must be able to replace it.
Config config_of(Redis& redis, std::uint64_t number) {
    Config config;
    try {
        config.policy = read_release(redis, number).policy();
    } catch (const RedisUnreachable&) {
        throw;
    } catch (const std::runtime_error&) {
        return {};
    }
    return config;
}

void take_answers(const std::vector<Node>& nodes, std::uint64_t revision, Rollout& rollout) {
    for (const Node& node : nodes) {
        if (node.report.revision < revision || std::erase(rollout.silent, node.name) == 0)
            continue;
        if (node.report.error.empty())
            rollout.confirmed.push_back(node.name);
        else
            rollout.failed.push_back(
                fmt::format("{}: {}", node.name, printable(node.report.error)));
    }
}

} // namespace

Rollout roll_out(Redis& redis, const std::vector<std::string>& nodes, Duration patience,
                 const std::function<Decision()>& decide) {
    Rollout rollout;
    rollout.silent = awaited_nodes(list_nodes(redis), nodes);
    const Target before = read_target(redis);
    rollout.decision = decide();
    const Target after = read_target(redis);
    if (rollout.decision.changed) {
        const bool drops_stage = before.staged != 0 && rollout.decision.number == before.all;
        rollout.differences =
            differences(config_of(redis, drops_stage ? before.staged : before.all),
                        config_of(redis, rollout.decision.number));
    }

    const auto deadline = std::chrono::steady_clock::now() + patience;
    for (;;) {
        take_answers(list_nodes(redis), after.revision, rollout);
        if (rollout.silent.empty() || std::chrono::steady_clock::now() > deadline)
            return rollout;
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
}

std::vector<std::string> preview_release(Redis& redis, const std::vector<std::string>& nodes,
                                         const Policy& policy) {
    require_followers(list_nodes(redis), nodes);
    Config wanted;
    wanted.policy = policy;
    return differences(config_of(redis, read_target(redis).all), wanted);
}

} // namespace weir
