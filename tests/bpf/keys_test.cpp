#include <gtest/gtest.h>

#include "datapath/tables/overrides.h"
#include "datapath/tables/reset.h"
#include "support/connection.h"
#include "support/requests.h"

namespace weir::test {
namespace {

std::size_t reset(Gateway& gateway, const std::vector<std::string>& values) {
    return reset_keys(gateway.sandbox().engine(),
                      keys_of(gateway.sandbox().engine(), gateway.sandbox().manifest(), 0, values));
}

TEST(Paths, MatchAsNginxNormalisesThem) {
    const std::string longest = "/" + std::string(1023, 'p');
    Gateway gateway(web_rule("limit = 999\npaths = ['/login', '/api/*', '/a%20b', '" + longest +
                             "']\nexcept_paths = ['/api/up', '/api/pub/*']"));
    for (const std::string& target : std::vector<std::string>{
             "/login", "/login?x", "/login#x", "///login", "/./login", "/a/b/../../login",
             "/%6C%6fgin", "/x%2f%2e%2E%2flogin", "http://h:80/login", "/api/", "/api/x/.",
             "/api/pub/../x", "/api/up/", "/a%20b", longest, longest + "/../login",
             "/api/" + std::string(1100, 'x'), "/" + std::string(1100, 'x') + "/../login"})
        EXPECT_TRUE(is_counted(gateway, request(target))) << target;
    for (const std::string& target : std::vector<std::string>{
             "/", "/logi", "/login%3f", "/%256cogin", "/.../login", "/api", "/api/up",
             "/api/x/../pub/y", "/x?/../login", "*", "http://login", "/" + std::string(1023, 'q'),
             longest + "p", "/api/pub/" + std::string(1100, 'x')})
        EXPECT_FALSE(is_counted(gateway, request(target))) << target;
    EXPECT_TRUE(is_counted(gateway, "GET /login\r\n")) << "HTTP/0.9";
    EXPECT_FALSE(is_counted(gateway, "\x16\x03\x01")) << "opaque";
}

TEST(Hosts, IgnoreCasePortAndAFinalDot) {
    Gateway gateway(web_rule(
        "limit = 999\nmethods = ['post', 'PUT']\nhosts = ['Shop.test', '*.example.com', '[::1]']"));
    for (const std::string host :
         {"shop.test", "SHOP.Test.:8080 ", "a.example.com", "a.b.example.com.", "[::1]:80"})
        EXPECT_TRUE(is_counted(gateway, request("/", "host:" + host, "POST"))) << host;
    for (const std::string host :
         {"example.com", "aexample.com", "a.shop.test", "shop.test.org", ""})
        EXPECT_FALSE(is_counted(gateway, request("/", "Host: " + host, "POST"))) << host;
    EXPECT_FALSE(is_counted(gateway, request("/", "Host: shop.test")));
    EXPECT_TRUE(is_counted(gateway, request("http://shop.test", "Host: other", "PUT")));
    EXPECT_FALSE(is_counted(gateway, request("http://other/", "Host: shop.test", "PUT")));
    EXPECT_TRUE(is_counted(gateway, request("/", "Host: other\r\nHost: shop.test", "PUT")));
}

TEST(Conditions, LeaveAnOffenderEverythingOutsideThem) {
    Gateway gateway(web_rule("limit = 1\npaths = ['/login']"));
    Connection connection = connect(gateway);
    EXPECT_EQ(connection.ask(request("/login")), Outcome::reached_server);
    EXPECT_EQ(connection.ask(), Outcome::reached_server);
    EXPECT_EQ(connection.say("GET /login HTTP/1.1\r\nA: b\r\n"), Outcome::reached_server);
    EXPECT_EQ(connection.say("\r\n"), Outcome::answered);
    EXPECT_TRUE(passes(gateway, get));
}

TEST(Keys, AreTheSameWhereverTheHeadIsCut) {
    Gateway gateway(
        "trusted_proxies = ['192.0.2.1']\n" +
        web_rule(
            "limit = 9999\nkey = ['ip', 'host', 'path', 'header:K', 'cookie:sid', 'query:q']"));
    const std::string text =
        "\r\n" +
        request("/a/../b%20c?x=1&%71=v%41+w",
                "Host: A.test:80\r\nk:  two  words \r\nCookie: a=1, b=2; sid=s3cret; c=3\r\n"
                "X-Forwarded-For: 1.1.1.1, [2001:db8::7]:99",
                "POST");
    for (std::size_t cut = 1; cut < text.size(); cut++) {
        Connection connection = connect_confirmed(gateway);
        connection.say(text.substr(0, cut));
        connect(gateway).say(request("/between"));
        connection.say(text.substr(cut) + text);
    }
    const RuleCounts counts = gateway.counts();
    ASSERT_EQ(counts.keys, 1);
    EXPECT_EQ(counts.top[0].count, 2 * (text.size() - 1));
    EXPECT_EQ(counts.top[0].key.substr(0, counts.top[0].key.size() - 16),
              "2001:db8::/64 a.test /b c header:k cookie:sid query:q #");
    EXPECT_TRUE(gateway.sandbox().engine()[maps::partial_heads].keys().empty());
    EXPECT_EQ(reset(gateway, {"A.test", "/b c", "two words", "s3cret", "vA"}), 0);
    EXPECT_EQ(reset(gateway, {"2001:db8::9", "A.test", "/b c", "two words", "s3cret", "vA w"}), 1);
}

TEST(Keys, AHeadSurvivesAnApplyAndOneThatIsAbandonedIsFreed) {
    Gateway gateway(web_rule("limit = 1\nkey = ['header:k']"));
    passes(gateway, request("/", "K: a"));
    Connection slow = connect(gateway);
    Connection abandoned = connect(gateway);
    slow.say("GET / HTTP/1.1\r\nK: a\r\n");
    abandoned.say("GET / HTTP/1.1\r\n");
    abandoned.reply("", fin | ack);
    gateway.apply("allow = ['::1']\n" + web_rule("limit = 1\nkey = ['header:k']"));
    EXPECT_EQ(slow.say("\r\n"), Outcome::answered);
    EXPECT_TRUE(gateway.sandbox().engine()[maps::partial_heads].keys().empty());
}

TEST(Keys, AMissingPartFallsBackToTheAddress) {
    Gateway gateway(web_rule("limit = 1\nkey = ['cookie:sid', 'path']"));
    EXPECT_TRUE(passes(gateway, request("/a", "Cookie: xsid=1")));
    EXPECT_FALSE(passes(gateway, request("/b", "Cookie: sid=")));
    EXPECT_TRUE(passes(gateway, request("/b"), "192.0.2.2"));
    EXPECT_TRUE(passes(gateway, request("/b", "Cookie: sid=1")));
    EXPECT_EQ(gateway.outcome(weir_outcome_key_missing), 3);
    EXPECT_EQ(reset(gateway, {"192.0.2.2"}), 1);
}

TEST(Keys, RepeatsAndGreatLengthEarnNothing) {
    const std::string padding(5000, 'x');
    const std::vector<std::pair<std::string, std::function<std::string(std::string, std::string)>>>
        ways{{"header:k", [](auto a, auto b) { return request("/", "K: " + a + "\r\nk: " + b); }},
             {"cookie:k",
              [](auto a, auto b) { return request("/", "Cookie: k=" + a + "\r\nCookie: K=" + b); }},
             {"query:k", [](auto a, auto b) { return request("/?k=" + a + "&%6b=" + b); }}};
    Gateway gateway("");
    for (const auto& [key, twice] : ways) {
        SCOPED_TRACE(key);
        gateway.apply(web_rule("limit = 2\nkey = ['" + key + "']"));
        const auto passing = [&](const auto& make, const char* source) {
            int count = 0;
            for (int n = 0; n < 9; n++)
                count += passes(gateway, make(std::to_string(n)), source) ? 1 : 0;
            return count;
        };
        const auto& make = twice;
        EXPECT_EQ(passing([&](auto /*n*/) { return make("mine", "mine"); }, "192.0.2.1"), 2);
        EXPECT_EQ(passing([&](auto n) { return make("mine", n); }, "192.0.2.2"), 0);
        EXPECT_EQ(passing([&](auto n) { return make(n, "mine"); }, "192.0.2.3"), 2);
        EXPECT_EQ(passing([&](auto n) { return make(n + padding, n + padding); }, "192.0.2.4"), 2);
        EXPECT_EQ(
            passing(
                [&](auto n) { return make(padding.substr(1000) + n, padding.substr(1000) + n); },
                "192.0.2.5"),
            9);
    }
}

TEST(Keys, PrintSafelyAndCanBeResetAsPrinted) {
    Gateway gateway(web_rule("limit = 1\nkey = ['path']") +
                    web_rule("name = 'b'\nlimit = 9\nkey = ['query:pin']"));
    passes(gateway, request("/a%0a%1b%ff?pin=4711"));
    EXPECT_EQ(gateway.counts().top.at(0).key, R"(/a\x0a\x1b\xff)");
    EXPECT_EQ(gateway.counts(1).top.at(0).key.size(), std::string("query:pin #").size() + 16);
    EXPECT_EQ(reset(gateway, {gateway.counts().top.at(0).key}), 1);
}

TEST(Keys, ARefusedSegmentRefundsEachOfItsOwn) {
    Gateway gateway(web_rule("limit = 1\nkey = ['path']"));
    EXPECT_FALSE(passes(gateway, request("/a") + request("/b") + request("/a")));
    EXPECT_TRUE(passes(gateway, request("/a") + request("/b")));
}

TEST(Keys, TheEmptyKeyCapsEverybodyTogether) {
    Gateway gateway("allow = ['10.0.0.0']\n" + udp_rule("limit = 5\nkey = []"));
    int total = gateway.pass_of(2, {.source = "2001:db8::1"});
    for (std::uint32_t n = 1; n < 50; n++)
        total += gateway.pass_of(1, {.source = nth_address(n)});
    EXPECT_EQ(total, 5);
    EXPECT_EQ(gateway.pass_of(2, {.source = "10.0.0.0"}), 2);
    EXPECT_EQ(gateway.counts().top.at(0).key, "everybody");
}

TEST(Paths, ThatAreLongOnTheWayAreResolvedOrMeetEveryCondition) {
    Gateway gateway(web_rule("limit = 1\npaths = ['/login']"));
    passes(gateway, request("/login"));
    for (std::size_t letters = 1010; letters < 1040; letters++)
        EXPECT_FALSE(passes(gateway, request("/x/" + std::string(letters, 'a') + "/../../login")))
            << letters;
}

TEST(Proxies, NameTheLastAddressThatIsNotOneOfThem) {
    Gateway gateway("trusted_proxies = ['192.0.2.0/24', 'fd00::/8']\n" +
                    web_rule("limit = 99\nipv6_prefix = 128"));
    const std::string proxy = "192.0.2.1";
    const std::vector<std::pair<std::string, std::string>> chains{
        {"1.2.3.4", "1.2.3.4"},
        {"9.9.9.9,1.2.3.4:8080", "1.2.3.4"},
        {"1.2.3.4, 192.0.2.7 , fd00::1", "1.2.3.4"},
        {"9.9.9.9\r\nx-forwarded-for: 1.2.3.4", "1.2.3.4"},
        {"junk, 1.2.3.4", "1.2.3.4"},
        {"::ffff:1.2.3.4", "1.2.3.4"},
        {"2001:DB8::1", "2001:db8::1"},
        {"[2001:db8:0:1::a:b]:443", "2001:db8:0:1::a:b"},
        {"1:2:3:4:5:6:7:8", "1:2:3:4:5:6:7:8"},
        {"1:2:3:4:5:6:7:9:50000", "1:2:3:4:5:6:7:9"},
        {"1:2:3:4:5::8", "1:2:3:4:5::8"},
        {"2001:db8::", "2001:db8::"},
        {"::2", "::2"},
        {"64:ff9b::1.2.3.4", "1.2.3.4"},
        {"64:ff9c::1.2.3.4", "64:ff9c::102:304"},
        {"", ""},
        {"192.0.2.7, 192.0.2.8", "192.0.2.7"},
        {"1.2.3.4, unknown", proxy},
        {"1.2.3.4, unknown, 192.0.2.7", proxy},
        {"1.2.3", proxy},
        {"1.2.3.256", proxy},
        {"1.2.3.4.5", proxy},
        {"1::2::3", proxy},
        {"1:2:3", proxy}};
    for (const auto& [chain, client] : chains) {
        passes(gateway, request("/", "X-Forwarded-For: " + chain));
        const RuleCounts counts = gateway.counts();
        EXPECT_EQ(counts.top.empty() ? "" : counts.top[0].key, client) << chain;
        gateway.wait(1min);
    }
    EXPECT_EQ(gateway.outcome(weir_outcome_proxy_itself), 1);
    EXPECT_EQ(gateway.outcome(weir_outcome_client_unreadable), 7);
}

TEST(Proxies, AreNeverLimitedAsThemselvesAndExemptNobody) {
    Gateway gateway("trusted_proxies = ['192.0.2.1']\nallow = ['192.0.2.1', '1.1.1.1']\n" +
                    web_rule("limit = 1\naction = 'drop'\nexcept_sources = ['2.2.2.2']") +
                    web_rule("name = 'packets'\ncount = 'packets'\nlimit = 9\nkey = []"));
    write_overrides(gateway.sandbox().engine(), {{parse_network("192.0.2.0/31"), true, 1h},
                                                 {parse_network("4.4.4.4"), true, 1h}});
    const auto from = [&](const std::string& client, const char* source = "192.0.2.1") {
        return connect(gateway, {.source = source}).ask(request("/", "X-Forwarded-For: " + client));
    };
    for (int round = 0; round < 3; round++) {
        EXPECT_EQ(from("3.3.3.3"), round == 0 ? Outcome::reached_server : Outcome::answered);
        EXPECT_EQ(from("4.4.4.4"), Outcome::answered);
        for (const char* free : {"1.1.1.1", "2.2.2.2", ""})
            EXPECT_EQ(from(free), Outcome::reached_server) << free;
    }
    EXPECT_EQ(from("5.5.5.5", "203.0.113.1"), Outcome::reached_server);
    EXPECT_EQ(from("6.6.6.6", "203.0.113.1"), Outcome::discarded);
}

TEST(Unread, RequestsMeetEveryCondition) {
    Gateway gateway(web_rule("limit = 2\npaths = ['/login']"));
    Connection connection = connect(gateway);

    const std::string long_login = request("/login?" + std::string(50, 'x'));
    // This server takes no body with a GET.
    connection.ask(request("/", "Content-Length: " + std::to_string(2 * long_login.size())) +
                       long_login + long_login,
                   ok + ok + ok);
    EXPECT_FALSE(passes(gateway, long_login));
}

} // namespace
} // namespace weir::test
