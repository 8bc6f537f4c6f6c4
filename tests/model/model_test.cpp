#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "model/honest_client.h"
#include "model/hostile_client.h"
#include "model/seeds.h"
#include "model/world.h"

namespace weir::test {
namespace {

enum class Kind { by_address, by_path, by_cookie };
constexpr std::array kinds{Kind::by_address, Kind::by_path, Kind::by_cookie};

std::string rule_of(Kind kind, const std::string& era, std::size_t limit, Duration window,
                    const std::string& lines) {
    constexpr std::array conditions{"", "\npaths = ['/login']", "\nkey = ['cookie:sid']"};
    const auto index = static_cast<std::size_t>(kind);
    return web_rule(fmt::format("name = 'r{}-{}'\nlimit = {}\nwindow = '{}ms'{}{}", index, era,
                                limit, window / 1ms, conditions.at(index), lines));
}

bool meets(Kind kind, const Served& served) {
    return kind == Kind::by_address ||
           (kind == Kind::by_path ? served.request.path == "/login"
                                  : served.request.cookie == served.client);
}

/// What all seeds together came to.
struct Tally {
    std::map<std::string, std::uint64_t> outcomes;

    void add(const World& world) {
        for (const auto& [name, count] : world.gateway.sandbox().counts(0).outcomes)
            outcomes[std::string(name)] += count;
    }
    void expect(std::initializer_list<const char*> names) {
        if (is_replay() || testing::Test::HasFailure())
            return;
        for (const char* name : names)
            EXPECT_GT(outcomes[name], 0) << name << " was never exercised";
    }
};

using Beginnings = std::map<std::string, Duration>;

void run_hostile_clients(World& world, Beginnings& began) {
    std::deque<HostileClient> clients;
    for (std::uint32_t n = 1; n <= 24; n++) {
        began[client_address(n)] = world.time.now();
        clients.emplace_back(world.time, world.site, world.crowd, client_address(n));
        world.time.run_for(world.time.up_to(2s));
    }
    world.time.run_for(10s);
}

void run_honest_clients(World& world, const HonestClient::Plan& plan) {
    std::deque<HonestClient> clients;
    // Too few to have all eight ways of a set in the middle of a request.
    for (std::uint32_t n = 1; n <= 3; n++)
        clients.emplace_back(world.time, world.site, client_address(n), plan);
    while (!std::ranges::all_of(clients, &HonestClient::has_finished)) {
        if (world.time.one_in(2))
            world.crowd.forge_syns(12);
        else
            world.crowd.connect(10, "");
        world.time.run_for(world.time.up_to(2s));
    }
    world.time.run_for(5s);
}

TEST(Model, AHostileClientIsServedNoMoreThanItsLimit) {
    Tally tally;
    for_each_seed(30, [&](unsigned seed, bool is_traced) {
        World world(seed, is_traced);
        const Kind kind = kinds.at(world.time.below(kinds.size()));
        const std::size_t limit = 1 + world.time.below(world.time.one_in(2) ? 3 : 12);
        const Duration window = world.time.one_in(4) ? 2s : 3600s;
        // A request whose key weir cannot read is counted under its address.
        const std::size_t most = kind == Kind::by_cookie ? 2 * limit : limit;
        std::map<std::pair<std::string, std::uint16_t>, std::size_t> counts;
        Beginnings began;
        ServerHost& server = world.site.server();
        server.log = [&](const Served& served) {
            const bool is_bound = world.has_rules() && served.request.stamp == server.era;
            world.site.trace(fmt::format("{}#{} is served {}{}", served.client, served.port,
                                         served.request.path,
                                         is_bound ? "" : ", from before the rule"));
            if (!is_bound || !meets(kind, served))
                return;
            // A request can be served long after it was charged, so the windows are added up.
            const auto windows =
                static_cast<std::size_t>(1 + (world.time.now() - began.at(served.client)) / window);
            const std::size_t count = ++counts[{served.client, server.era}];
            tally.outcomes["served up to the limit"] += count == limit ? 1 : 0;
            if (count > most * windows)
                throw std::runtime_error(fmt::format("{} was served {} times under a limit of {}",
                                                     served.client, count, limit));
        };
        // The server counts the turns that weir needs to join, and cannot tell which weir saw.
        const bool lapse = !world.site.loses_replies() && world.time.one_in(3);
        world.enforce(
            [&](const std::string& era, const std::string& lines) {
                return rule_of(kind, era, limit, window, lines);
            },
            lapse);
        run_hostile_clients(world, began);
        tally.add(world);
    });
    tally.expect({"served up to the limit", "held", "probed", "evasive", "not_resumed",
                  "unfragmented", "picked_up", "flow_evicted", "answered", "reset"});
}

TEST(Model, AnHonestClientIsNeverRefusedAndIsCountedOnce) {
    Tally tally;
    for_each_seed(30, [&](unsigned seed, bool is_traced) {
        World world(seed, is_traced);
        const std::size_t limit = 1 + world.time.below(world.time.one_in(3) ? 10 : 4);
        const HonestClient::Plan plan{20 + 4 * limit, limit, 500ms};
        const std::size_t rules = world.time.one_in(3) ? 1 : kinds.size();
        // Where it has evicted flows, weir takes a connection older than its rule for one of them,
        // and the rest of an upload for requests.
        const bool lapse = !world.has_small_tables() && world.time.one_in(2);
        std::array<std::uint64_t, kinds.size()> met{};
        world.site.server().log = [&](const Served& served) {
            for (std::size_t index = 0; index < rules; index++)
                met.at(index) += meets(kinds.at(index), served) ? 1 : 0;
        };
        world.enforce(
            [&](const std::string& era, const std::string& lines) {
                std::string text;
                for (std::size_t index = 0; index < rules; index++)
                    text += rule_of(kinds.at(index), era, limit, plan.window, lines);
                return text;
            },
            lapse);
        run_honest_clients(world, plan);
        for (std::size_t index = 0; index < rules && !lapse; index++) {
            const weir_rule_counters counted = world.gateway.counts(index).counters;
            if (counted.passed != met.at(index) || counted.limited != 0)
                throw std::runtime_error(fmt::format("rule {} passed {} and limited {}, of {}",
                                                     index, counted.passed, counted.limited,
                                                     met.at(index)));
        }
        tally.add(world);
    });
    tally.expect({"held", "probed", "picked_up", "flow_evicted"});
}

TEST(Model, RulesThatObserveDropAndChangeNothing) {
    Tally tally;
    for_each_seed(10, [&](unsigned seed, bool is_traced) {
        World world(seed, is_traced);
        world.site.server().log = [&](const Served&) { tally.outcomes["served"]++; };
        world.observe([](const std::string& era, const std::string& lines) {
            std::string text;
            for (const Kind kind : kinds)
                text += rule_of(kind, era, 1, 1h, lines);
            return text;
        });
        Beginnings began;
        if (seed % 2 == 0)
            run_hostile_clients(world, began);
        else
            run_honest_clients(world, {30, 4, 100ms});
        if (world.site.interferences() != 0)
            throw std::runtime_error(
                fmt::format("{} packets were dropped or changed", world.site.interferences()));
        tally.add(world);
    });
    tally.expect({"served", "held", "evasive", "flow_evicted"});
}

} // namespace
} // namespace weir::test
