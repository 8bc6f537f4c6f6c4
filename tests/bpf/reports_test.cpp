// Requests that a web server reports, and the packets on its port.
#include <atomic>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "datapath/engine/report.h"
#include "support/connection.h"
#include "weir/report.h"

namespace weir::test {
namespace {

std::string https_rule(const std::string& lines) { return web_rule("ports = [80, 443]\n" + lines); }

std::string head(const std::string& target, const std::string& fields = "") {
    return "GET " + target + " HTTP/1.1\r\nHost: a.test\r\n" + fields + "\r\n";
}

int syns_passed(Gateway& gateway, int count, const std::string& source = "192.0.2.1") {
    static std::uint16_t port = 1024;
    int total = 0;
    for (int each = 0; each < count; each++)
        total += gateway.pass_of(
            1,
            {.source = source, .protocol = tcp, .source_port = port++, .port = 443, .flags = syn});
    return total;
}

TEST(Reports, ShareOneBudgetWithPackets) {
    Gateway gateway(reported + https_rule("name = 'the web'\nlimit = 3\nstatus = 429"));
    Connection connection = connect(gateway);
    EXPECT_EQ(connection.ask(), Outcome::reached_server);
    EXPECT_EQ(gateway.report(), 0);
    EXPECT_EQ(gateway.report(), 0);
    gateway.wait(500ms);
    const Refusal refusal =
        send_report(gateway.sandbox().engine(), {parse_address("192.0.2.1"), {}, 443, get}).value();
    EXPECT_EQ(refusal.status, 429);
    EXPECT_EQ(refusal.retry_after, 60s);
    EXPECT_EQ(refusal.rule, "the web");
    EXPECT_EQ(connection.ask(), Outcome::answered);
    EXPECT_EQ(gateway.report("2001:db8::1"), 0);
    EXPECT_EQ(gateway.counts().counters.passed, 4);
    EXPECT_EQ(gateway.counts().counters.limited, 2);
}

TEST(Reports, AboutOtherPortsAreIgnored) {
    const Gateway gateway(reported + https_rule("limit = 1"));
    for (const std::uint16_t port : std::vector<std::uint16_t>{80, 80, 8443, 0})
        EXPECT_EQ(gateway.report("192.0.2.1", get, port), 0);
    EXPECT_EQ(gateway.counts().counters.passed, 0);
    EXPECT_EQ(gateway.outcome(weir_outcome_report_ignored), 3);
}

TEST(Reports, AloneCountRequestsOnTheirPort) {
    Gateway gateway(reported + https_rule("limit = 1") +
                    web_rule("name = 'new'\nports = 443\ncount = 'connections'\nlimit = 3"));
    Connection connection = connect(gateway, {.port = 443});
    for (int each = 0; each < 3; each++)
        EXPECT_EQ(connection.ask(), Outcome::reached_server);
    EXPECT_EQ(gateway.counts().counters.passed, 0);
    for (const bool has_room : {true, true, false})
        EXPECT_EQ(Connection(gateway, {.port = 443}).open(), has_room);
}

TEST(Reports, MeetConditionsAndKeysInAHeadOfAnySize) {
    const Gateway gateway(reported +
                          https_rule("limit = 1\npaths = ['/login']\nhosts = ['a.test']\n"
                                     "key = ['cookie:sid']"));
    for (const std::size_t padding : {0U, 1000U, 4000U, 60000U}) {
        const std::string cookies =
            "Cookie: a=" + std::string(padding, 'x') + "; sid=" + std::to_string(padding) + "\r\n";
        EXPECT_EQ(gateway.report("192.0.2.1", head("/x/../login?a", cookies)), 0) << padding;
        EXPECT_EQ(gateway.report("192.0.2.2", head("/%6cogin", cookies)), 503) << padding;
        EXPECT_EQ(gateway.report("192.0.2.1", head("/", cookies)), 0) << padding;
    }
    const std::string too_long =
        head("/login", "X: " + std::string(WEIR_MAX_REPORTED_HEAD, 'x') + "\r\n");
    EXPECT_EQ(gateway.report("192.0.2.3", too_long), 0);
    EXPECT_EQ(gateway.report("192.0.2.3", too_long), 503);
}

TEST(Reports, TreatTheirClientAsAPacketsSource) {
    const Gateway gateway("allow = ['192.0.2.9']\ntrusted_proxies = ['10.0.0.0/8']\n" + reported +
                          https_rule("limit = 1\naction = 'drop'\nexcept_sources = ['192.0.2.8']"));
    const std::string names_client = head("/", "X-Forwarded-For: 192.0.2.1, 10.0.0.2\r\n");
    EXPECT_EQ(gateway.report("10.0.0.1", names_client), 0);
    EXPECT_EQ(gateway.report("192.0.2.1"), 503);
    EXPECT_EQ(gateway.report("192.0.2.2", names_client), 0);
    for (const char* free : {"192.0.2.9", "192.0.2.9", "192.0.2.8", "192.0.2.8", "10.0.0.1"})
        EXPECT_EQ(gateway.report(free), 0);
    EXPECT_EQ(gateway.counts().counters.passed, 2);
}

TEST(Reports, MeetDestinationsButNoInterface) {
    const Gateway gateway(reported + https_rule("limit = 9\ndestinations = ['198.51.100.1']") +
                          https_rule("name = 'b'\nlimit = 9\ninterfaces = ['here']"));
    for (const char* server : {"198.51.100.1", "198.51.100.2"})
        send_report(gateway.sandbox().engine(),
                    {parse_address("192.0.2.1"), parse_address(server), 443, get});
    EXPECT_EQ(gateway.report(), 0);
    EXPECT_EQ(gateway.counts(0).counters.passed, 1);
    EXPECT_EQ(gateway.counts(1).counters.passed, 0);
}

TEST(Reports, AreExactFromManyThreads) {
    const Gateway gateway(reported + https_rule("limit = 30000\nkey = ['host']\nshared = true"));
    std::atomic<int> served = 0;
    {
        std::vector<std::jthread> workers(4);
        for (std::jthread& worker : workers)
            worker = std::jthread([&] {
                for (int each = 0; each < 10000; each++)
                    served += gateway.report("192.0.2.1", get) == 0 ? 1 : 0;
            });
    }
    EXPECT_EQ(served, 30000);
    EXPECT_EQ(gateway.counts().counters.passed, 30000);
    EXPECT_EQ(gateway.counts().counters.limited, 10000);
}

TEST(Reports, ReachNewProgramsThroughAnOldDescriptor) {
    Gateway gateway(reported + https_rule("limit = 2"));
    const Engine& engine = gateway.sandbox().engine();
    Engine::Programs held;
    held.emplace(programs::report.name, duplicate(engine[programs::report]));
    const Engine server(engine.settings(), {}, std::move(held), {});
    const Report report{parse_address("192.0.2.1"), {}, 443, get};
    EXPECT_FALSE(send_report(server, report));
    gateway.apply(reported + https_rule("limit = 2"), 500000);
    EXPECT_FALSE(send_report(server, report));
    EXPECT_TRUE(send_report(server, report));
    EXPECT_EQ(gateway.counts().top.at(0).count, 3);
}

TEST(Reports, NeverLetATestRunSendItsFrame) {
    const Gateway gateway(reported + https_rule("limit = 1"));
    for (const std::size_t bytes : {14U, 119U, 120U, 9000U}) {
        const Bytes frame(bytes, 'x');
        Bytes answer;
        EXPECT_EQ(gateway.sandbox().run(programs::report, frame, &answer), dropped);
        EXPECT_EQ(answer, frame);
    }
}

TEST(Allowance, LetsTenConnectionsASecondThroughWhileAClientIsOver) {
    Gateway gateway(reported + https_rule("limit = 2\nipv4_prefix = 24"));
    EXPECT_EQ(gateway.report(), 0);
    EXPECT_EQ(syns_passed(gateway, 30), 30);
    EXPECT_EQ(gateway.report(), 0);
    for (int second = 0; second < 2; second++) {
        EXPECT_EQ(syns_passed(gateway, 8) + syns_passed(gateway, 22, "192.0.2.2"), 10);
        EXPECT_EQ(syns_passed(gateway, 30, "192.0.3.1"), 30);
        gateway.wait(1s);
    }
    EXPECT_EQ(gateway.outcome(weir_outcome_over_allowance), 40);
    EXPECT_EQ(gateway.pass_of(30, {.protocol = tcp, .port = 443, .flags = ack}), 30);
    gateway.wait(1min);
    EXPECT_EQ(syns_passed(gateway, 30), 30);
}

TEST(Allowance, IsNotForRulesThatObserveOrReadTheRequest) {
    for (const char* lines : {"limit = 1\naction = 'observe'", "limit = 1\npaths = ['/']"}) {
        Gateway gateway(reported + https_rule(lines));
        EXPECT_EQ(gateway.report(), 0);
        EXPECT_EQ(syns_passed(gateway, 30), 30) << lines;
    }
}

} // namespace
} // namespace weir::test
