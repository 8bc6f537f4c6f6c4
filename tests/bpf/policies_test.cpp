#include <gtest/gtest.h>

#include "datapath/engine/control.h"
#include "datapath/tables/overrides.h"
#include "datapath/tables/reset.h"
#include "datapath/tables/source_view.h"
#include "report/source_states.h"
#include "support/connection.h"

namespace weir::test {
namespace {

const Network client = parse_address("192.0.2.1");

void override(Gateway& gateway, const char* network, bool is_ban, Duration time) {
    write_overrides(gateway.sandbox().engine(), {{parse_network(network), is_ban, time}});
}

void ban_many(const Engine& engine, std::uint32_t count, Duration time) {
    std::vector<Override> bans;
    for (std::uint32_t n = 0; n < count; n++)
        bans.push_back({parse_address(nth_address(n)), true, time});
    write_overrides(engine, bans);
}

SourceView view(const Gateway& gateway) {
    return view_source(gateway.sandbox().engine(), gateway.sandbox().manifest(), client,
                       "/nonexistent");
}

std::size_t reset(Gateway& gateway, const char* network) {
    return reset_keys(gateway.sandbox().engine(),
                      keys_of(gateway.sandbox().manifest(), parse_network(network)));
}

TEST(Bans, GivenTogetherEndAsTheLastSays) {
    Gateway gateway(udp_rule("limit = 9"));
    const Engine& engine = gateway.sandbox().engine();
    write_overrides(engine, {{client, true, 1h}, {client, false, 0s}});
    EXPECT_TRUE(read_overrides(engine).empty());
    write_overrides(engine, {{client, false, 0s}, {client, true, 1h}});
    EXPECT_EQ(gateway.pass_of(2), 0);
}

TEST(LonePacketRule, StopsAFloodOfBrokenTcpWithNoOtherTraffic) {
    Gateway gateway(web_rule("count = 'packets'\nlimit = 2"));
    Bytes broken = frame_of({.protocol = tcp, .port = 80});
    broken.at(14 + 20 + 12) = 0; // The header's length.
    for (const std::uint32_t verdict : {passed, passed, dropped, dropped}) {
        gateway.wait(1s);
        EXPECT_EQ(gateway.send(broken), verdict);
    }
}

TEST(Observe, RefusesNothingAndLeavesLaterRulesTheirSay) {
    Gateway gateway(udp_rule("limit = 1\naction = 'observe'") + udp_rule("name = 'b'\nlimit = 4"));
    EXPECT_EQ(gateway.pass_of(6), 4);
    const weir_rule_counters counters = gateway.counts().counters;
    EXPECT_EQ(std::tuple(counters.passed, counters.limited, counters.would_limit),
              std::tuple(1, 0, 5));
}

TEST(Penalty, OutlastsTheWindowAndIsNotLengthened) {
    for (const std::string algorithm : {"fixed", "bucket"}) {
        Gateway gateway(
            udp_rule("limit = 2\nwindow = 1\npenalty = 10\nalgorithm = '" + algorithm + "'"));
        EXPECT_EQ(gateway.pass_of(2), 2);
        gateway.wait(1s);
        EXPECT_EQ(gateway.pass_of(3), 2) << "using the whole limit earns none";
        gateway.wait(10s - 1ns);
        gateway.sandbox().engine().flip_switches();
        EXPECT_EQ(gateway.pass_of(3), 0);
        gateway.wait(1ns);
        EXPECT_EQ(gateway.pass_of(3), 2) << algorithm;
    }
}

TEST(Penalty, EndsWhenTheRuleLosesIt) {
    Gateway gateway(udp_rule("limit = 1\nwindow = 1\npenalty = '1h'"));
    gateway.pass_of(2);
    gateway.wait(1s);
    gateway.apply(udp_rule("limit = 1\nwindow = 1"));
    EXPECT_EQ(gateway.pass_of(2), 1);
}

TEST(Bucket, HoldsItsBurstAndRefillsEvenly) {
    Gateway gateway(udp_rule("algorithm = 'bucket'\nlimit = 4\nwindow = 1\nburst = 7"));
    EXPECT_EQ(gateway.pass_of(9), 7);
    gateway.wait(250ms - 1ns);
    EXPECT_EQ(gateway.pass_of(9), 0);
    gateway.wait(1ns);
    EXPECT_EQ(gateway.pass_of(9), 1);
    gateway.wait(600ms);
    EXPECT_EQ(gateway.pass_of(9), 2);
    gateway.wait(150ms);
    EXPECT_EQ(gateway.pass_of(9), 1);
    gateway.wait(1h);
    EXPECT_EQ(gateway.pass_of(9), 7);
}

TEST(Bucket, KeepsWhatItLacksWhenTheLimitChanges) {
    Gateway gateway(udp_rule("algorithm = 'bucket'\nlimit = 1\nburst = 10"));
    EXPECT_EQ(gateway.pass_of(3), 3);
    gateway.apply(udp_rule("algorithm = 'bucket'\nlimit = 60\nburst = 10"));
    EXPECT_EQ(gateway.pass_of(20), 7);
    gateway.wait(2s);
    EXPECT_EQ(gateway.pass_of(20), 2);
}

TEST(Bucket, OfThirtyDaysKeepsWhatItLacksToo) {
    Gateway gateway(udp_rule("algorithm = 'bucket'\nlimit = 1\nwindow = '30d'"));
    EXPECT_EQ(gateway.pass_of(1), 1);
    gateway.apply(udp_rule("algorithm = 'bucket'\nlimit = 3\nwindow = '30d'"));
    EXPECT_EQ(gateway.pass_of(9), 2);
}

TEST(Bucket, HoldsItsBurstThoughTheLastToLockReadTheTimeFirst) {
    for (const Duration skew : {Duration(1ns), Duration(5us), Duration(20ms)}) {
        Gateway gateway(udp_rule("algorithm = 'bucket'\nlimit = 1\nburst = 2"));
        EXPECT_EQ(gateway.pass_of(1), 1);
        gateway.wait(-skew);
        EXPECT_EQ(gateway.pass_of(9), 1);
    }
}

TEST(Bucket, CountsBytesAtGigabitRates) {
    Gateway gateway(udp_rule("algorithm = 'bucket'\ncount = 'bytes'\nlimit = 2_000_000_000\nwindow "
                             "= 1\nburst = 10_000"));
    const Packet thousand_bytes{.payload = std::string(972, 'x')};
    EXPECT_EQ(gateway.pass_of(20, thousand_bytes), 10);
    gateway.wait(1500ns);
    EXPECT_EQ(gateway.pass_of(20, thousand_bytes), 3);
}

TEST(Bucket, TellsARequestWhenTheNextWouldPass) {
    Gateway gateway(web_rule("algorithm = 'bucket'\nlimit = 6\nburst = 2"));
    Connection connection = connect(gateway);
    connection.ask();
    connection.ask();
    ASSERT_EQ(connection.ask(), Outcome::answered);
    EXPECT_NE(connection.output().payload.find("Retry-After: 10\r"), std::string::npos);
}

TEST(Penalty, FollowsItsRuleDownButNeverUp) {
    Gateway gateway(udp_rule("limit = 1\nwindow = 1\npenalty = '1h'"));
    EXPECT_EQ(gateway.pass_of(2), 1);
    for (const char* penalty : {"10", "'1h'"})
        gateway.apply(udp_rule("limit = 1\nwindow = 1\npenalty = " + std::string(penalty)));
    gateway.wait(9s);
    EXPECT_EQ(gateway.pass_of(1), 0);
    gateway.wait(1s);
    EXPECT_EQ(gateway.pass_of(2), 1);
}

TEST(Penalty, ThatWasOnlyObservedIsNotEnforced) {
    Gateway gateway(udp_rule("limit = 1\npenalty = '1h'\naction = 'observe'"));
    gateway.pass_of(2);
    gateway.apply(udp_rule("limit = 3\npenalty = '1h'"));
    EXPECT_EQ(gateway.pass_of(3), 2) << "the count carries over";
    EXPECT_EQ(gateway.counts().top.at(0).penalty_left, 1h);
}

/// Gives the client the fleet's total, and a window that ends so much from now. Returns whether
/// that cut a refusal short.
bool align(Gateway& gateway, std::uint64_t total, Duration ends_in) {
    const Manifest& manifest = gateway.sandbox().manifest();
    weir_record record =
        record_for(client, manifest.config.policy.rules.at(0), manifest.places.at(0));
    record.slot.used = total;
    record.slot.ends_ns =
        static_cast<std::uint64_t>((kernel_time(gateway.sandbox().engine()) + ends_in).count());
    run_on_records(gateway.sandbox().engine(), WEIR_ALIGN_KEYS, {&record, 1});
    return record.eviction_word != 0;
}

TEST(SharedWindow, OnlyEverGetsShorter) {
    Gateway gateway(udp_rule("limit = 10\nwindow = 10\nshared = true"));
    EXPECT_EQ(gateway.pass_of(8), 8);
    gateway.wait(7s);
    EXPECT_FALSE(align(gateway, 1, 10s));
    gateway.wait(3s);
    EXPECT_EQ(gateway.pass_of(1), 1);
    EXPECT_FALSE(align(gateway, 0, 9s));
    EXPECT_EQ(gateway.pass_of(10), 9);
    EXPECT_TRUE(align(gateway, 10, 5s));
    EXPECT_FALSE(align(gateway, 10, 5s));
}

TEST(Overrides, TheNarrowestThatHasNotEndedDecides) {
    Gateway gateway("allow = ['192.0.2.9']\n" + udp_rule("limit = 2\nwindow = '1h'"));
    EXPECT_EQ(gateway.pass_of(1), 1);
    override(gateway, "192.0.0.0/16", true, 3min);
    override(gateway, "192.0.2.0/24", false, 2min);
    override(gateway, "192.0.2.1", true, 1min);
    EXPECT_EQ(gateway.pass_of(5, {.port = 54}), 5);
    for (const int passing : {0, 5, 0, 1}) {
        EXPECT_EQ(gateway.pass_of(5), passing);
        EXPECT_EQ(gateway.pass_of(5, {.source = "192.0.2.9"}), 5);
        gateway.wait(1min);
    }
    EXPECT_EQ(gateway.outcome(weir_outcome_banned), 10);
    EXPECT_TRUE(read_overrides(gateway.sandbox().engine()).empty());
}

TEST(Overrides, UserspaceFindsTheOneThatDecides) {
    Gateway gateway(udp_rule("limit = 1"));
    const Engine& engine = gateway.sandbox().engine();
    override(gateway, "::/0", true, 1h);
    override(gateway, "0.0.0.0/0", true, 3min);
    override(gateway, "192.0.2.0/24", false, 2min);
    override(gateway, "192.0.2.1", true, 1min);
    EXPECT_EQ(to_string(deciding_override(engine, parse_network("192.0.2.0/23")).value().network),
              "0.0.0.0/0");
    for (const char* expected : {"192.0.2.1", "192.0.2.0/24", "0.0.0.0/0"}) {
        EXPECT_EQ(to_string(deciding_override(engine, client).value().network), expected);
        gateway.wait(1min);
    }
    EXPECT_FALSE(deciding_override(engine, client));
}

TEST(Overrides, ManyAreSweptInTimeButNotAtEachChange) {
    Gateway gateway(udp_rule("limit = 9"));
    const Engine& engine = gateway.sandbox().engine();
    const auto stored = [&] { return engine[maps::overrides].keys().size(); };
    const auto write_each = [&](std::uint32_t first, std::uint32_t end, Duration time) {
        for (std::uint32_t n = first; n < end; n++)
            override(gateway, nth_address(n).c_str(), true, time);
    };
    ban_many(engine, 320, 1min);
    gateway.wait(1min);
    write_each(320, 321, 1h);
    EXPECT_EQ(stored(), 321);
    write_each(321, 350, 1h);
    EXPECT_EQ(stored(), 30);
    EXPECT_EQ(gateway.pass_of(1, {.source = nth_address(349)}), 0);
    write_each(320, 350, 0s);
    EXPECT_EQ(engine.switches().overrides, 0);
}

TEST(Overrides, OneTooManyIsRefusedUntilSomeEnd) {
    Gateway gateway(udp_rule("limit = 9"));
    const Engine& engine = gateway.sandbox().engine();
    ban_many(engine, engine[maps::overrides].info().max_entries, 1min);
    EXPECT_THROW(override(gateway, "192.0.2.1", true, 1h), std::runtime_error);
    EXPECT_EQ(gateway.pass_of(1), 1);
    gateway.wait(1min);
    override(gateway, "192.0.2.1", true, 1h);
    EXPECT_EQ(gateway.pass_of(1), 0);
}

TEST(Overrides, AnExemptionLetsAnOffenderInWithoutForgettingIt) {
    Gateway gateway(udp_rule("limit = 1"));
    EXPECT_EQ(gateway.pass_of(3), 1);
    override(gateway, "192.0.2.1", false, 1h);
    EXPECT_EQ(gateway.pass_of(3), 3);
    override(gateway, "192.0.2.1", false, 0s);
    EXPECT_EQ(gateway.pass_of(3), 0);
}

TEST(Overrides, RequestsMadeUnderAnExemptionAreNeverCharged) {
    Gateway gateway(web_rule("limit = 3"));
    Connection connection = connect(gateway);
    connection.ask();
    override(gateway, "192.0.2.1", false, 1s);
    for (int request = 0; request < 9; request++)
        connection.ask();
    gateway.wait(1s);
    EXPECT_EQ(connection.ask(), Outcome::reached_server) << "weir joins it again";
    EXPECT_EQ(connection.ask(), Outcome::reached_server);
    EXPECT_EQ(gateway.counts().counters.passed, 2);
}

TEST(Reset, ForgetsCountsAndPenaltiesOfThatSourceAlone) {
    Gateway gateway(udp_rule("limit = 1\npenalty = '1h'") +
                    udp_rule("name = 'wide'\nlimit = 9\nipv4_prefix = 24"));
    const Packet other{.source = "192.0.3.1"};
    gateway.pass_of(3);
    gateway.pass_of(3, other);
    EXPECT_EQ(reset(gateway, "192.0.2.1"), 2);
    gateway.wait(1ms);
    EXPECT_EQ(gateway.pass_of(2), 1);
    EXPECT_EQ(view(gateway).counts.rules.at(0).top.at(0).count, 2);
    EXPECT_EQ(gateway.pass_of(1, other), 0);
    EXPECT_EQ(reset(gateway, "192.0.0.0/8"), 4);
}

TEST(SourceView, SaysWhyAndWhenItWasRefused) {
    Gateway gateway(udp_rule("limit = 1\npenalty = '1h'") +
                    udp_rule("name = 'b'\nlimit = 1\nsources = '10.0.0.0/8'"));
    EXPECT_EQ(summary_of(view(gateway)), "not refused");
    gateway.pass_of(1);
    EXPECT_EQ(summary_of(view(gateway)),
              "refused by rule main: at its limit of 1 per 1m for another 60s");
    gateway.pass_of(1);
    EXPECT_EQ(rule_states(view(gateway)),
              (std::vector<std::string>{"refused: under a penalty for another 1h00m",
                                        "the rule does not cover it"}));
    gateway.wait(2h);
    EXPECT_FALSE(view(gateway).is_refused());
    EXPECT_LE(std::chrono::abs(view(gateway).counts.rules.at(0).top.at(0).refused_ago.value() - 2h),
              2s);
    override(gateway, "192.0.2.0/24", true, 5min);
    EXPECT_EQ(summary_of(view(gateway)), "banned as 192.0.2.0/24 for another 5m00s");
    EXPECT_TRUE(view(gateway).is_refused());
}

TEST(SourceView, ShowsThatABanOrAnExemptionOutranksTheRules) {
    Gateway gateway(udp_rule("limit = 1") + udp_rule("name = 'b'\nlimit = 9"));
    gateway.pass_of(1);
    const std::string reason = "; otherwise at its limit of 1 per 1m for another 60s";
    override(gateway, "192.0.2.0/24", true, 5min);
    EXPECT_EQ(rule_states(view(gateway)), (std::vector<std::string>{"banned" + reason, "banned"}));
    override(gateway, "192.0.2.1", false, 5min);
    EXPECT_EQ(rule_states(view(gateway)), (std::vector<std::string>{"exempt" + reason, "exempt"}));
    EXPECT_FALSE(view(gateway).is_refused());
}

} // namespace
} // namespace weir::test
