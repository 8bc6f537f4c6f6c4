// Which refusals count towards a ban.
#include <gtest/gtest.h>

#include "datapath/tables/overrides.h"
#include "support/connection.h"
#include "support/requests.h"

namespace weir::test {
namespace {

using Texts = std::vector<std::string>;

const std::string cross_site = "Sec-Fetch-Site: cross-site\r\n";
const std::string image = cross_site + "Sec-Fetch-Mode: no-cors\r\nSec-Fetch-Dest: image";

std::string striking_rule(const std::string& lines) {
    return web_rule("ports = [80, 443]\nban_after = 3\nban_for = '1h'\n" + lines);
}

Texts banned(const Gateway& gateway) {
    Texts found;
    for (const Override& each : read_overrides(gateway.sandbox().engine()))
        found.push_back(to_string(each.network));
    return found;
}

void report(const Gateway& gateway, int count, const std::string& client,
            const std::string& fields = "") {
    for (int each = 0; each < count; each++)
        std::ignore = gateway.report(client, request("/", fields));
}

TEST(CrossSite, RequestsAreRefusedAndBanOnlyAVisitorWhoWentThere) {
    const std::vector<std::pair<std::string, bool>> cases{
        {image, false},
        {"sec-fetch-mode: cors\r\nSEC-FETCH-SITE:  Cross-Site ", false},
        {cross_site + "Sec-Fetch-Mode: navigate\r\nSec-Fetch-Dest: iframe", false},
        {cross_site + "Sec-Fetch-Mode: navigate\r\nSec-Fetch-Dest: document", true},
        {cross_site + "Sec-Fetch-Mode: navigate", true},
        {"Sec-Fetch-Site: same-site\r\nSec-Fetch-Mode: no-cors", true},
        {"X-Fetch-Site: cross-site", true}};
    for (const char* condition : {"", "paths = '/*'"})
        for (const auto& [fields, bans] : cases) {
            const Gateway gateway(reported + striking_rule(std::string("limit = 1\n") + condition));
            report(gateway, 4, "192.0.2.1", fields);
            EXPECT_EQ(gateway.counts().counters.limited, 3);
            EXPECT_EQ(banned(gateway).size(), bans ? 1 : 0) << condition << fields;
        }
}

TEST(CrossSite, RequestsInPacketsBanNobodyEither) {
    Gateway gateway("trusted_proxies = '10.0.0.1'\n" + striking_rule("limit = 1"));
    std::vector<Connection> open;
    open.reserve(6);
    for (int each = 0; each < 6; each++)
        open.push_back(connect(gateway));
    for (Connection& each : open)
        each.ask(request("/", image));
    const auto ask_intercepted = [&](const std::string& text) {
        Connection connection(gateway);
        ASSERT_FALSE(connection.open());
        ASSERT_EQ(connection.say(text), Outcome::answered);
    };
    for (int each = 0; each < 5; each++) {
        ask_intercepted(request("/", image));
        passes(gateway, request("/", "X-Forwarded-For: 192.0.2.1\r\n" + image), "10.0.0.1");
    }
    EXPECT_EQ(gateway.counts().counters.limited, 15);
    EXPECT_EQ(banned(gateway), Texts());
    for (int each = 0; each < 3; each++)
        ask_intercepted(get);
    EXPECT_EQ(banned(gateway), Texts{"192.0.2.1"});
}

TEST(CrossSite, RefusalsHoldAClientToTheAllowanceOfHandshakes) {
    Gateway gateway(reported + striking_rule("limit = 1\npaths = '/*'"));
    const auto syns_passed = [&](const std::string& source) {
        int total = 0;
        for (int each = 0; each < 30; each++)
            total += gateway.pass_of(
                1, Connection(gateway, {.source = source, .port = 443}).packet(syn));
        return total;
    };
    report(gateway, 20, "2001:db8::1", image);
    EXPECT_EQ(syns_passed("2001:db8::2"), 10);
    EXPECT_EQ(syns_passed("192.0.2.2"), 30);
    gateway.wait(1s);
    EXPECT_EQ(syns_passed("2001:db8::1"), 30);
}

TEST(SharedKeys, BanOnlyAClientWhoseOwnEventsExceedTheLimit) {
    for (const char* key : {"key = []", "key = ['host']", "key = []\nalgorithm = 'bucket'"}) {
        const Gateway gateway(reported + striking_rule(std::string("limit = 10\n") + key));
        report(gateway, 12, "192.0.2.1", "Host: a");
        report(gateway, 12, "192.0.2.2", "Host: a");
        EXPECT_EQ(banned(gateway), Texts()) << key;
        report(gateway, 1, "192.0.2.1", "Host: a");
        EXPECT_EQ(banned(gateway), Texts{"192.0.2.1"}) << key;
    }
}

TEST(SharedKeys, BanNoOfficeForOneRefusalAmongManyKeys) {
    const Gateway gateway(reported + striking_rule("limit = 2\nkey = ['header:k']"));
    for (int key = 0; key < 20; key++)
        report(gateway, 2, "192.0.2.1", "K: " + std::to_string(key));
    report(gateway, 2, "192.0.2.1", "K: 0");
    EXPECT_EQ(banned(gateway), Texts());
    report(gateway, 1, "192.0.2.1", "K: 1");
    EXPECT_EQ(banned(gateway), Texts{"192.0.2.1"});
}

TEST(SharedKeys, OfConnectionsBanNoLatecomer) {
    Gateway gateway(striking_rule("limit = 5\nkey = []\ncount = 'connections'"));
    Connection(gateway).reply("", rst | ack);
    const auto open = [&](int count, const std::string& source) {
        for (int each = 0; each < count; each++) {
            Connection connection(gateway, {.source = source});
            if (gateway.send(connection.packet(syn)) == sent_back) {
                Packet reset = connection.packet(rst);
                reset.seq = connection.output().acked;
                gateway.send(reset);
                gateway.send(connection.packet(syn));
            }
            connection.client_next++;
            connection.reply("", syn | ack);
            connection.server_next++;
            gateway.send(connection.packet(ack));
        }
    };
    open(5, "192.0.2.1");
    open(7, "192.0.2.2");
    EXPECT_EQ(gateway.counts().counters.limited, 7);
    EXPECT_EQ(banned(gateway), Texts());
    open(3, "192.0.2.1");
    EXPECT_EQ(banned(gateway), Texts{"192.0.2.1"});
}

} // namespace
} // namespace weir::test
