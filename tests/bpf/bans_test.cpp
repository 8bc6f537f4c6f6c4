// The bans that rules make, and how bans meet lists and exemptions.
#include <gtest/gtest.h>

#include "datapath/tables/overrides.h"
#include "datapath/tables/reset.h"
#include "support/connection.h"

namespace weir::test {
namespace {

const Packet https_syn{.protocol = tcp, .port = 443, .flags = syn};
const Packet http3{.port = 443};

std::string ban_rule(const std::string& lines = "") {
    return web_rule("ports = [80, 443]\nlimit = 1\nban_after = 3\nban_for = '10m'\n" + lines);
}

void send_reports(const Gateway& gateway, int count, const std::string& client = "192.0.2.1") {
    for (int each = 0; each < count; each++)
        std::ignore = gateway.report(client);
}

std::vector<Override> bans(const Gateway& gateway) {
    return read_overrides(gateway.sandbox().engine());
}

TEST(RuleBans, BeginWithTheLastRefusalAndCoverTcpAndUdp) {
    Gateway gateway(reported + ban_rule("status = 429"));
    send_reports(gateway, 3);
    EXPECT_EQ(gateway.send(https_syn), passed);
    EXPECT_EQ(gateway.send(http3), passed);
    send_reports(gateway, 1);
    EXPECT_EQ(gateway.send(https_syn), dropped);
    EXPECT_EQ(gateway.send(http3), dropped);
    EXPECT_EQ(gateway.send(Packet{.port = 444}), passed);
    EXPECT_EQ(gateway.send({.source = "192.0.2.2", .port = 443}), passed);
    gateway.wait(10min - 1s);
    EXPECT_EQ(gateway.report(), 429);
    ASSERT_EQ(bans(gateway).size(), 1);
    EXPECT_EQ(bans(gateway)[0].left, 1s);
    const Config config = config_of(reported + ban_rule());
    EXPECT_EQ(banning_rule(config.policy, bans(gateway)[0]), config.policy.rules.data());
    gateway.wait(1s);
    EXPECT_EQ(gateway.send(https_syn), passed);
    EXPECT_EQ(gateway.report(), 0);
    EXPECT_EQ(gateway.counts().counters.banned, 1);
    EXPECT_EQ(gateway.counts().counters.limited, 3);
}

TEST(RuleBans, NeedAllTheirRefusalsInOneWindow) {
    Gateway gateway(reported + ban_rule());
    for (int window = 0; window < 3; window++) {
        send_reports(gateway, 1);
        gateway.wait(window == 0 ? 59s : 0s);
        send_reports(gateway, 2);
        gateway.wait(window == 0 ? 1s : 60s);
    }
    EXPECT_EQ(gateway.counts().counters.limited, 6);
    EXPECT_TRUE(bans(gateway).empty());
}

TEST(RuleBans, NeedAllTheirRefusalsAgainAfterAReset) {
    for (const char* key : {"key = ['ip']", "key = ['ip', 'path']"}) {
        Gateway gateway(reported + ban_rule(key));
        for (const char* client : {"192.0.2.1", "192.0.2.2", "2001:db8::1"})
            send_reports(gateway, 3, client);
        for (const char* client : {"192.0.2.1", "2001:db8::1"}) {
            reset_keys(gateway.sandbox().engine(),
                       keys_of(gateway.sandbox().manifest(), parse_network(client)));
            send_reports(gateway, 3, client);
        }
        EXPECT_TRUE(bans(gateway).empty()) << key;
        send_reports(gateway, 1, "192.0.2.2");
        EXPECT_EQ(bans(gateway).size(), 1) << key;
    }
}

TEST(RuleBans, NeedAllTheirRefusalsAgainAfterTheResetOfAKey) {
    Gateway gateway(reported + ban_rule("key = ['ip', 'path']"));
    const Engine& engine = gateway.sandbox().engine();
    send_reports(gateway, 3);
    reset_keys(engine, keys_of(engine, gateway.sandbox().manifest(), 0, {"192.0.2.1", "/"}));
    send_reports(gateway, 3);
    EXPECT_EQ(gateway.counts().counters.limited, 4);
    EXPECT_TRUE(bans(gateway).empty());
}

TEST(RuleBans, CountOnlyEnforcedRefusals) {
    for (const int observed : {2, 9}) {
        Gateway gateway(reported + ban_rule("action = 'observe'"));
        send_reports(gateway, 1 + observed);
        gateway.apply(reported + ban_rule());
        send_reports(gateway, 2);
        EXPECT_TRUE(bans(gateway).empty());
        send_reports(gateway, 1);
        EXPECT_EQ(bans(gateway).size(), 1);
    }
}

TEST(RuleBans, FollowALowerBanAfterAtOnce) {
    Gateway gateway(reported + web_rule("ports = 443\nlimit = 1\nban_after = 99\nban_for = '10m'"));
    send_reports(gateway, 9);
    gateway.apply(reported + ban_rule());
    send_reports(gateway, 1);
    EXPECT_EQ(bans(gateway).size(), 1);
}

TEST(RuleBans, AreAtTheRulesPrefixWhateverItsKey) {
    for (const char* key : {"key = ['ip']", "key = []", "key = ['header:absent']"}) {
        const Gateway gateway(reported + ban_rule(std::string("ipv4_prefix = 24\n") + key));
        send_reports(gateway, 4);
        send_reports(gateway, 4, "2001:db8::1");
        ASSERT_EQ(bans(gateway).size(), 2) << key;
        EXPECT_EQ(to_string(bans(gateway)[0].network), "192.0.2.0/24");
        EXPECT_EQ(to_string(bans(gateway)[1].network), "2001:db8::/64");
    }
}

TEST(RuleBans, CountEveryKindOfRefusalOnACleartextPort) {
    Gateway gateway(ban_rule());
    Connection kept = connect(gateway);
    EXPECT_EQ(kept.ask(), Outcome::reached_server);
    EXPECT_EQ(kept.ask(), Outcome::answered);
    for (const std::uint16_t port : std::vector<std::uint16_t>{5001, 5002}) {
        EXPECT_TRUE(bans(gateway).empty());
        Connection intercepted(gateway, {.source_port = port});
        ASSERT_FALSE(intercepted.open());
        EXPECT_EQ(intercepted.say(get), Outcome::answered);
    }
    EXPECT_EQ(gateway.send(https_syn), dropped);
}

TEST(RuleBans, FallOnTheClientBehindAProxy) {
    Gateway gateway("trusted_proxies = ['192.0.2.1']\n" + ban_rule("ipv4_prefix = 24"));
    const std::string request = "GET / HTTP/1.1\r\nX-Forwarded-For: 192.0.2.7\r\n\r\n";
    for (std::uint16_t port = 5000; port < 5004; port++)
        connect(gateway, {.source_port = port}).ask(request);
    gateway.wait(2min);
    EXPECT_EQ(connect(gateway).ask(request), Outcome::answered);
    EXPECT_EQ(connect(gateway, {.source_port = 6000}).ask(), Outcome::reached_server);
    EXPECT_EQ(gateway.send({.source = "192.0.2.7", .protocol = tcp, .port = 443, .flags = syn}),
              dropped);
}

TEST(RuleBans, FollowRefusedConnections) {
    Gateway gateway(ban_rule("count = 'connections'"));
    for (std::uint16_t port = 5000; port < 5004; port++) {
        EXPECT_TRUE(bans(gateway).empty());
        gateway.send({.protocol = tcp, .source_port = port, .port = 443, .flags = syn});
    }
    EXPECT_EQ(gateway.send({.protocol = tcp, .port = 80, .flags = ack}), dropped);
}

TEST(RuleBans, AreOnlyLoggedUnderObserve) {
    Gateway gateway(reported + ban_rule("action = 'observe'\nshared = true"));
    send_reports(gateway, 20);
    EXPECT_EQ(gateway.send(https_syn), passed);
    const Engine& engine = gateway.sandbox().engine();
    EXPECT_TRUE(take_new_ban(engine, BanReader::journal).value().is_observed);
    EXPECT_FALSE(take_new_ban(engine, BanReader::journal));
    EXPECT_FALSE(take_new_ban(engine, BanReader::fleet));
}

TEST(RuleBans, GoToTheFleetFromSharedRulesOnly) {
    for (const bool is_shared : {false, true}) {
        const Gateway gateway(reported + ban_rule(is_shared ? "shared = true" : ""));
        send_reports(gateway, 4);
        const Engine& engine = gateway.sandbox().engine();
        EXPECT_EQ(take_new_ban(engine, BanReader::journal).value().ban.left, 10min);
        EXPECT_EQ(take_new_ban(engine, BanReader::fleet).has_value(), is_shared);
        EXPECT_EQ(read_rule_bans(engine).size(), 1);
    }
}

TEST(RuleBans, OutlastTheirRuleAndEndWhenCleared) {
    Gateway gateway(reported + ban_rule());
    send_reports(gateway, 4);
    gateway.apply(reported + web_rule("name = 'other'\nports = 443\nlimit = 1"));
    EXPECT_EQ(gateway.send(https_syn), dropped);
    write_overrides(gateway.sandbox().engine(), {{parse_address("192.0.2.1")}});
    EXPECT_EQ(gateway.send(https_syn), passed);
}

TEST(Deny, HoldsForPacketsReportsAndClientsBehindAProxy) {
    Gateway gateway("deny = ['192.0.2.0/24']\nallow = ['192.0.2.9']\n"
                    "trusted_proxies = ['192.0.2.8']\n" +
                    reported + ban_rule());
    EXPECT_EQ(gateway.send(https_syn), dropped);
    EXPECT_EQ(gateway.send(http3), dropped);
    EXPECT_EQ(gateway.send(Packet{.port = 444}), passed);
    EXPECT_EQ(gateway.report(), 503);
    EXPECT_EQ(gateway.report("192.0.2.9"), 0);
    EXPECT_EQ(gateway.report("192.0.2.8", "GET / HTTP/1.1\r\nX-Forwarded-For: 192.0.2.7\r\n\r\n"),
              503);
    EXPECT_EQ(
        gateway.report("192.0.2.8", "GET / HTTP/1.1\r\nX-Forwarded-For: 198.51.100.1\r\n\r\n"), 0);
    EXPECT_EQ(gateway.outcome(weir_outcome_denied), 4);
}

TEST(Exemption, GivesWayToTheBanBehindItAndThatEndsToo) {
    Gateway gateway(reported + ban_rule());
    write_overrides(gateway.sandbox().engine(), {{parse_address("192.0.2.1"), false, 1h, 0, 3h}});
    EXPECT_EQ(gateway.send(http3), passed);
    gateway.wait(1h);
    EXPECT_EQ(gateway.send(http3), dropped);
    gateway.wait(2h - 1s);
    EXPECT_EQ(gateway.send(http3), dropped);
    gateway.wait(1s);
    EXPECT_EQ(gateway.send(http3), passed);
}

TEST(RuleBans, LeaveRoomForAnOperatorsOwn) {
    Gateway gateway(reported +
                    web_rule("ports = 443\nkey = []\nlimit = 1\nban_after = 1\nban_for = '1h'"));
    write_overrides(gateway.sandbox().engine(), {{parse_address("192.0.2.1"), true, 1h}});
    for (std::uint32_t client = 0; client <= 65536 + 10; client++)
        send_reports(gateway, client == 0 ? 0 : 2, nth_address(client));
    EXPECT_EQ(bans(gateway).size(), 65536 + 1);
    EXPECT_EQ(read_rule_bans(gateway.sandbox().engine()).size(), 65536);
    EXPECT_EQ(gateway.send(https_syn), dropped);
    EXPECT_EQ(gateway.send({.source = nth_address(10), .port = 443}), passed);
    EXPECT_EQ(gateway.send({.source = nth_address(11), .port = 443}), dropped);
}

} // namespace
} // namespace weir::test
