// Rules that count only the requests which get certain statuses.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "datapath/engine/report.h"
#include "datapath/tables/overrides.h"
#include "support/connection.h"
#include "support/requests.h"

namespace weir::test {
namespace {

std::string response(int status) {
    return "HTTP/1.1 " + std::to_string(status) + " X\r\nContent-Length: 0\r\n\r\n";
}

std::string failures_rule(const std::string& lines) {
    return web_rule("ports = [80, 443]\nresponses = [401, '500-599']\n" + lines);
}

std::size_t awaiting(const Gateway& gateway) {
    return gateway.sandbox().engine()[maps::awaited_responses].keys().size();
}

TEST(Responses, AloneAreCountedAndThenEveryRequestIsRefused) {
    Gateway gateway(reported + failures_rule("limit = 3\npaths = ['/login']"));
    Connection connection = connect(gateway);
    for (const int status : {200, 400, 401, 402, 302, 500, 499, 200})
        ASSERT_EQ(connection.ask(login, response(status)), Outcome::reached_server);
    connection.ask(get, response(401));
    EXPECT_EQ(connection.ask(login, "HTTP/1.1 100 Continue\r\n\r\n" + response(599)),
              Outcome::reached_server);
    EXPECT_EQ(connection.ask(), Outcome::reached_server);
    EXPECT_EQ(connection.ask(login), Outcome::answered);
    EXPECT_EQ(gateway.report("192.0.2.1", login), 503);
    EXPECT_EQ(gateway.counts().counters.passed, 3);
    EXPECT_EQ(gateway.counts().counters.limited, 2);
    EXPECT_EQ(awaiting(gateway), 0);
    gateway.wait(1min);
    EXPECT_TRUE(passes(gateway, login));
}

TEST(Responses, WorkWithEveryKey) {
    for (const char* key :
         {"'ip'", "'host'", "'path'", "'header:K'", "'cookie:c'", "'query:q'", "'ip', 'path'"}) {
        SCOPED_TRACE(key);
        Gateway gateway("trusted_proxies = ['192.0.2.1']\n" + reported +
                        failures_rule(std::string("limit = 2\nkey = [") + key + "]"));
        const auto from = [](const std::string& n) {
            return request(
                fmt::format("/{0}?q={0}", n),
                fmt::format("Host: h{0}\r\nK: {0}\r\nCookie: c={0}\r\nX-Forwarded-For: 1.1.1.{0}",
                            n));
        };
        connect(gateway).ask(from("1"), response(401));
        EXPECT_FALSE(send_report(gateway.sandbox().engine(),
                                 {parse_address("192.0.2.1"), {}, 443, from("1"), 401}));
        EXPECT_FALSE(passes(gateway, from("1")));
        EXPECT_TRUE(passes(gateway, from("2")));
        EXPECT_EQ(gateway.counts().top.at(0).key.find("path"), std::string::npos)
            << "it has its label";
    }
}

TEST(Responses, GoToTheirOwnRequestsInAPipeline) {
    Gateway gateway(reported + failures_rule("limit = 1\nkey = ['path']\nexcept_paths = ['/']"));
    Connection connection = connect(gateway);
    connection.say(request("/a") + get + request("/b") + request("/c"));
    connection.reply(response(200) + response(401) + response(401).substr(0, 10));
    connection.reply(response(401).substr(10) + response(200));
    for (const char* target : {"/a", "/b", "/c"})
        EXPECT_EQ(passes(gateway, request(target)), target != std::string("/b")) << target;
}

TEST(Responses, LetAPipelineOvershootBy32AtMost) {
    Gateway gateway(reported + failures_rule("limit = 5"));
    Connection connection = connect(gateway);
    int sent = 0;
    while (sent < 100 && connection.say(login) == Outcome::reached_server)
        sent++;
    EXPECT_EQ(sent, 5 + 32);
    EXPECT_EQ(awaiting(gateway), 0);
    EXPECT_EQ(connection.reply(response(401)), dropped);
}

TEST(Responses, CountOnceForASegmentThatWasDroppedAndCameAgain) {
    Gateway gateway(reported + failures_rule("limit = 9\nwindow = '1h'") +
                    web_rule("name = 'b'\nlimit = 2\naction = 'drop'"));
    Connection connection = connect(gateway);
    connection.ask();
    ASSERT_EQ(connection.say(login + login), Outcome::discarded);
    gateway.wait(1min);
    ASSERT_EQ(connection.ask(login + login, response(401) + response(401)),
              Outcome::reached_server);
    EXPECT_EQ(gateway.counts().top.at(0).count, 2);
}

TEST(Responses, ThatNeverComeCountNothingAndKeepNoMemory) {
    Gateway gateway(reported + failures_rule("limit = 1"));
    Connection reset = connect(gateway);
    Connection closed = connect(gateway);
    for (Connection* connection : {&reset, &closed}) {
        connection->say(login);
        connection->reply("");
    }
    EXPECT_EQ(awaiting(gateway), 2);
    gateway.send(reset.packet(rst));
    closed.reply("", fin | ack);
    EXPECT_EQ(awaiting(gateway), 0);
    EXPECT_TRUE(passes(gateway, login));
}

TEST(Responses, CountOnceTheClientCanReadTheStatus) {
    Gateway gateway(reported + failures_rule("limit = 1"));
    Connection connection = connect(gateway);
    connection.ask(login, "HTTP/1.1 401");
    gateway.send(connection.packet(rst));
    EXPECT_FALSE(passes(gateway, login));
}

TEST(Responses, GetAScannerBannedOrOnlyNoted) {
    for (const std::string action : {"reject", "observe"}) {
        Gateway gateway(
            web_rule("limit = 3\nresponses = [404]\nban_after = 1\nban_for = '1h'\naction = '" +
                     action + "'"));
        for (int each = 0; each < 4; each++)
            connect(gateway).ask(get, response(404));
        const weir_rule_counters counted = gateway.counts().counters;
        EXPECT_EQ(std::pair(counted.passed, counted.limited + counted.would_limit),
                  std::pair(3ULL, 1ULL));
        EXPECT_EQ(read_overrides(gateway.sandbox().engine()).size(), action == "reject" ? 1 : 0);
    }
}

TEST(Responses, Count444WhenTheServerHangsUpOnARequest) {
    const auto counted = [](const std::string& statuses, const auto& end) {
        Gateway gateway(web_rule("limit = 9\nresponses = " + statuses));
        Connection connection = connect(gateway);
        end(gateway, connection);
        return gateway.counts().counters.passed;
    };
    for (const int closing : {fin | ack, rst | ack}) {
        const auto hang_up = [&](Gateway&, Connection& connection) {
            connection.say(get);
            connection.reply("", static_cast<std::uint8_t>(closing));
        };
        EXPECT_EQ(counted("[444]", hang_up), 1);
        EXPECT_EQ(counted("['400-499']", hang_up), 0) << "the server may have crashed";
    }
    EXPECT_EQ(counted("[444]",
                      [](Gateway&, Connection& connection) {
                          connection.ask();
                          connection.say(get);
                          connection.reply("", rst | ack);
                      }),
              0)
        << "the request crossed the end of an idle connection";
    EXPECT_EQ(counted("[444]",
                      [](Gateway& gateway, Connection& connection) {
                          connection.say(get);
                          gateway.send(connection.packet(fin | ack));
                          connection.reply("", fin | ack);
                      }),
              0)
        << "the client left";
}

} // namespace
} // namespace weir::test
