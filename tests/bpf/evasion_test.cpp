#include <gtest/gtest.h>

#include "support/connection.h"

namespace weir::test {
namespace {

TEST(Evasion, UrgentDataAndStaleAcknowledgementsDoNotPass) {
    constexpr std::uint8_t urgent = 0x20;
    Gateway gateway(web_rule("limit = 9"));
    Connection connection = connect(gateway);
    connection.ask();
    EXPECT_EQ(gateway.send(connection.packet(ack | urgent, "X")), dropped);
    connection.server_next -= 2'000'000;
    EXPECT_EQ(connection.say(get), Outcome::probed);
    EXPECT_EQ(gateway.outcome(weir_outcome_evasive), 1);

    Connection opaque = connect(gateway);
    opaque.ask("\xff telnet", "\xff");
    EXPECT_EQ(gateway.send(opaque.packet(ack | urgent, "X")), passed);
}

TEST(Evasion, AServerThatNeverLooksIdleBuysOnlyTheTurnsOfJoining) {
    Gateway gateway("");
    Connection connection = connect(gateway);
    gateway.apply(web_rule("limit = 2"));
    const std::string huge = "HTTP/1.1 200 OK\r\nContent-Length: 999999999\r\n\r\n";
    int turns = 0;
    for (; turns < 20 && connection.say("HEAD / HT") == Outcome::reached_server; turns++)
        connection.ask("TP/1.1\r\n\r\n", huge);
    EXPECT_EQ(turns, 1 + 6 + 2);
}

TEST(Evasion, NumbersAheadOfBothEndsDoNotGetAFlowForgotten) {
    Gateway gateway("");
    Connection old = connect(gateway);
    gateway.apply(web_rule("limit = 1\npaths = ['/login']"));
    old.ask();
    Connection fresh = connect(gateway);
    fresh.ask(login);
    for (const auto& [connection, free_turns] : {std::pair(&old, 6), {&fresh, 0}}) {
        Connection ahead = *connection;
        ahead.server_next += 1000;
        ahead.say_at(5000, "x");
        for (int turn = 0; turn < free_turns; turn++)
            connection->ask(login);
        EXPECT_NE(connection->ask(login), Outcome::reached_server);
    }
}

TEST(Evasion, AnEarlierResponseDoesNotAcceptAConnect) {
    Gateway gateway(web_rule("limit = 3"));
    Connection connection = connect(gateway);
    connection.ask(get + "CONNECT a:1 HTTP/1.1\r\n\r\n",
                   ok + "HTTP/1.1 405 No\r\nContent-Length: 0\r\n\r\n");
    EXPECT_EQ(connection.ask(), Outcome::reached_server);
    EXPECT_EQ(connection.ask(), Outcome::reset);
}

TEST(Evasion, AReusedFragmentIdHidesNoBytes) {
    Gateway gateway(udp_rule("limit = 9999\ncount = 'bytes'"));
    const std::string payload(992, 'x');
    gateway.send({.fragment = Fragment{0, 400}, .port = 54, .payload = payload});
    gateway.send({.fragment = Fragment{400, 600}, .payload = payload});
    gateway.send({.fragment = Fragment{0, 400}, .payload = payload});
    EXPECT_EQ(gateway.counts().counters.passed, 1040);
}

TEST(Gaps, AConnectionOutlivesItsRulesAbsenceAndOwesNothingForIt) {
    Gateway gateway("");
    for (const std::string& meanwhile :
         {std::string(), web_rule("name = 'x'\nlimit = 1\ninterfaces = ['elsewhere']"),
          web_rule("name = 'x'\nlimit = 1\ndestinations = ['::9']")}) {
        gateway.apply(web_rule("limit = 9"));
        Connection connection = connect(gateway);
        connection.ask();
        gateway.apply(meanwhile);
        for (int request = 0; request < 5; request++)
            connection.ask();
        gateway.apply(web_rule("limit = 1"));
        EXPECT_EQ(connection.ask(), Outcome::reached_server) << "weir joins it";
        EXPECT_EQ(connection.ask(), Outcome::reached_server);
        EXPECT_EQ(connection.ask(), Outcome::answered);
        gateway.wait(1min);
    }
}

TEST(Gaps, AnUploadThatBeganDuringOneGoesOn) {
    Gateway gateway(web_rule("limit = 9"));
    Connection connection = connect(gateway);
    connection.ask();
    gateway.apply("");
    connection.ask("PUT / HTTP/1.1\r\nContent-Length: 8\r\n\r\nhalf", "");
    gateway.apply(web_rule("name = 'new'\nlimit = 1"));
    EXPECT_EQ(connection.ask("more"), Outcome::reached_server);
    EXPECT_EQ(connection.ask(), Outcome::reached_server);
    EXPECT_EQ(connection.ask(), Outcome::answered);
}

TEST(Gaps, ALongRequestLineFindsSyncAgain) {
    Gateway gateway("");
    Connection connection = connect(gateway);
    gateway.apply(web_rule("limit = 1\npaths = ['/login']"));
    connect(gateway).ask(login);
    connection.ask();
    EXPECT_EQ(connection.say("GET /other?" + std::string(1400, 'q')), Outcome::reached_server);
    EXPECT_EQ(gateway.outcome(weir_outcome_resynchronised), 1);
}

} // namespace
} // namespace weir::test
