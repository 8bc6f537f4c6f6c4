// No source takes all the room for copies, heads and claims, and no client waits for want of it.
#include <gtest/gtest.h>

#include "datapath/tables/buffers.h"
#include "support/connection.h"

namespace weir::test {
namespace {

const std::string greedy = "203.0.113.9";
const std::string first_line = "GET / HTTP/1.1\r\n";

BufferUse use_of(const Gateway& gateway) { return read_buffer_use(gateway.sandbox().engine()); }

/// As if other sources held all but this much.
void leave_room(const Gateway& gateway, std::uint32_t kib) {
    const auto buffers = gateway.sandbox().engine()[maps::buffers];
    weir_buffers held = buffers.find(only).value();
    held.total = WEIR_BUFFERS_KIB - kib;
    buffers.store(only, held);
}

/// One byte in each block, behind a hole.
std::vector<Connection> scatter(Gateway& gateway, int connections) {
    std::vector<Connection> opened;
    for (int each = 0; each < connections; each++) {
        opened.push_back(connect_confirmed(gateway, {.source = greedy}));
        for (std::int64_t block = 1; block < 600; block++)
            opened.back().say_at(block * 1728, "x");
        opened.back().reply("");
    }
    return opened;
}

/// The server loses it the first time.
Outcome say_twice(Connection& connection, const std::string& text) {
    const Outcome first = connection.say_at(0, text);
    return first == Outcome::reached_server ? connection.say(text) : first;
}

TEST(Shares, OfBytesBeyondHolesLeaveRoomForEverybodysRequests) {
    Gateway gateway(web_rule("limit = 99"));
    std::vector<Connection> opened = scatter(gateway, 8);
    EXPECT_NEAR(static_cast<double>(use_of(gateway).bytes >> 10), WEIR_BUFFERS_KIB / 33.0, 4);
    EXPECT_EQ(use_of(gateway).sources_at_share, 1);
    for (const std::string& source : {greedy, std::string("192.0.2.1")}) {
        Connection connection = connect_confirmed(gateway, {.source = source});
        EXPECT_EQ(say_twice(connection, get), Outcome::reached_server);
        connection.reply(ok);
    }
    EXPECT_EQ(gateway.counts().counters.passed, 2);
    for (Connection& each : opened)
        each.reply("", fin | ack);
    EXPECT_EQ(use_of(gateway).bytes, 0);
}

TEST(Shares, HoldBackOnlyTheSourceThatHasItsOwnAndOnlyUntilItFreesSome) {
    for (const std::string& rule : {login_rule, web_rule("limit = 999\nresponses = 404")}) {
        Gateway gateway(rule);
        leave_room(gateway, 1000);
        const std::string& text = rule == login_rule ? first_line : get;
        std::vector<Connection> held;
        do
            held.push_back(connect_confirmed(gateway, {.source = greedy}));
        while (held.size() < 200 && held.back().say(text) == Outcome::reached_server);
        EXPECT_LT(held.size(), 80);
        EXPECT_EQ(connect_confirmed(gateway).say(text), Outcome::reached_server);
        for (std::size_t each = 0; each < 5; each++)
            held[each].reply("", fin | ack);
        EXPECT_EQ(held.back().say(text), Outcome::reached_server);
        EXPECT_EQ(gateway.outcome(weir_outcome_buffers_full), 0);
    }
}

TEST(Shares, DoNotBindAProxy) {
    Gateway gateway("trusted_proxies = '" + greedy + "'\n" + login_rule);
    leave_room(gateway, 1000);
    for (int each = 0; each < 200; each++)
        ASSERT_EQ(connect_confirmed(gateway, {.source = greedy}).say(first_line),
                  Outcome::reached_server);
}

TEST(Shares, ThatAreAllTakenHangAndRefuseNobody) {
    Gateway gateway(login_rule);
    scatter(gateway, 2);
    leave_room(gateway, 0);
    for (int each = 0; each < 20; each++) {
        Connection connection = connect_confirmed(gateway);
        ASSERT_EQ(say_twice(connection, first_line), Outcome::reached_server);
        ASSERT_EQ(say_twice(connection, "\r\n"), Outcome::reached_server);
    }
    EXPECT_GT(gateway.outcome(weir_outcome_buffers_full), 0);
    EXPECT_EQ(gateway.counts().counters.passed, 0);
}

TEST(Shares, ThatAreAllTakenLetNoSplitHeadPastARule) {
    for (const std::size_t cut : {2U, 8U, 25U}) {
        Gateway gateway("trusted_proxies = '10.0.0.1'\n" + login_rule);
        leave_room(gateway, 0);
        const auto ask = [&](const std::string& source, const std::string& text) {
            Connection connection = connect_confirmed(gateway, {.source = source});
            return connection.say(text.substr(0, cut)) == Outcome::reached_server &&
                   connection.ask(text.substr(cut)) == Outcome::reached_server;
        };
        EXPECT_TRUE(ask("192.0.2.1", login));
        EXPECT_TRUE(ask("10.0.0.1", "POST /login HTTP/1.1\r\nX-Forwarded-For: 192.0.2.1\r\n\r\n"));
        EXPECT_FALSE(ask("192.0.2.1", login)) << cut;
    }
}

TEST(Shares, LetASourceFinishWhatItHoldsThemFor) {
    Gateway gateway(login_rule);
    std::vector<Connection> split;
    for (int each = 0; each < 10; each++)
        split.emplace_back(connect_confirmed(gateway)).say(first_line);
    Connection reordered = connect_confirmed(gateway);
    reordered.say_at(10, get.substr(10));
    leave_room(gateway, 100);
    ASSERT_EQ(connect_confirmed(gateway).say(get), Outcome::probed);
    EXPECT_EQ(reordered.say(get.substr(0, 10)), Outcome::reached_server);
    for (Connection& each : split)
        EXPECT_EQ(each.ask("\r\n"), Outcome::reached_server);
    EXPECT_EQ(connect_confirmed(gateway).say(get), Outcome::reached_server);
}

TEST(Shares, ThatASourceHasTakenLoseNoHeadOfItsOwn) {
    Gateway gateway(login_rule);
    Connection connection = connect_confirmed(gateway, {.source = greedy});
    connection.say("PUT / HTTP/1.1\r\nContent-Length: 10\r\n\r\n");
    connection.say_at(10, login.substr(0, 25));
    scatter(gateway, 8);
    ASSERT_EQ(connection.say_at(500'000, "x"), Outcome::probed);
    connection.say("0123456789");
    connection.client_next += 25;
    connection.say(login.substr(25));
    EXPECT_EQ(gateway.counts().counters.passed, 1);
}

TEST(Copies, AreNeverMissingForAChunkedUploadThatRunsFarAhead) {
    Gateway gateway(web_rule("limit = 9"));
    Connection connection = connect_confirmed(gateway);
    connection.say("PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n");
    const std::string chunk = "3e8\r\n" + std::string(1000, 'x') + "\r\n";
    int sent = 0;
    while (sent < 2000 && connection.say(chunk) == Outcome::reached_server)
        sent++;
    EXPECT_NEAR(sent, 1041, 1);
    EXPECT_EQ(connection.say_at(-static_cast<std::int64_t>(chunk.size()), chunk),
              Outcome::reached_server);
    connection.reply("");
    EXPECT_EQ(connection.say(chunk), Outcome::reached_server);
}

} // namespace
} // namespace weir::test
