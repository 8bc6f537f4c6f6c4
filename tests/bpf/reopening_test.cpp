// A server's stream can begin where weir's does not: by a SYN cookie, or on ports that are reused.
#include <cstdint>

#include <gtest/gtest.h>

#include "support/connection.h"

namespace weir::test {
namespace {

const std::string one_request = web_rule("limit = 1");

Connection half_open(Gateway& gateway) {
    Connection connection(gateway);
    gateway.send(connection.packet(syn));
    connection.client_next++;
    connection.reply("", syn | ack);
    connection.server_next++;
    return connection;
}

Connection shifted(Connection connection, int client_bytes, int server_bytes) {
    connection.client_next += static_cast<std::uint32_t>(client_bytes);
    connection.server_next += static_cast<std::uint32_t>(server_bytes);
    return connection;
}

/// Whether Linux could take the packet for the connection's cookie.
bool returns_cookie(const Packet& packet, const Connection& connection) {
    return (packet.acked - connection.server_next) - (packet.seq - connection.client_next) + 3 <= 6;
}

TEST(ServerCookies, CannotBeReturnedAtOtherNumbers) {
    Gateway gateway(one_request);
    for (const auto& [client_bytes, server_bytes] :
         {std::pair(1, 0), {-3, 0}, {500, 500}, {-500, -498}, {1 << 30, 1 << 30}}) {
        for (const std::string& text : {get, std::string()}) {
            // The server may have discarded the ACK that weir saw.
            const Connection connection = connect(gateway);
            Connection moved = shifted(connection, client_bytes, server_bytes);
            EXPECT_EQ(moved.say(text), Outcome::probed);
            EXPECT_FALSE(returns_cookie(moved.output(), connection));
        }
    }
}

TEST(ServerCookies, CannotBeMovedBeforeThereIsAFlow) {
    Gateway gateway(one_request);
    for (const std::string& text : {get, std::string()}) {
        const Connection connection = half_open(gateway);
        Connection moved = shifted(connection, 500, 500);
        EXPECT_EQ(moved.say(text), Outcome::probed);
        EXPECT_FALSE(returns_cookie(moved.output(), connection));
    }
}

TEST(ServerCookies, AreNoConcernOnceTheServerHasSpoken) {
    Gateway gateway(one_request);
    EXPECT_EQ(connect_confirmed(gateway).say_at(1, get.substr(1)), Outcome::reached_server);
}

TEST(ServerCookies, ReopenNoConnectionThatHasEnded) {
    Gateway gateway(one_request);
    for (const int flags : {int{rst}, syn | rst, fin | ack}) {
        Connection connection = connect_confirmed(gateway);
        gateway.send(connection.packet(static_cast<std::uint8_t>(flags)));
        if ((flags & fin) != 0)
            connection.reply("", fin | ack);
        EXPECT_EQ(shifted(connection, 500, 500).say(get),
                  (flags & fin) != 0 ? Outcome::probed : Outcome::discarded)
            << flags;
    }
}

TEST(ServerCookies, ThatReopenAConnectionFarAwayHideNoRequest) {
    Gateway gateway(one_request);
    const Connection closed = connect_confirmed(gateway);
    gateway.send(closed.packet(rst));
    Connection moved = shifted(closed, 1 << 30, 1 << 30);
    for (int probes = 0; probes < 2; probes++) {
        EXPECT_EQ(moved.say(get), Outcome::probed);
        moved.reply("");
    }
    EXPECT_EQ(moved.ask(), Outcome::reached_server);
    EXPECT_EQ(moved.ask(), Outcome::answered);
}

TEST(Resuming, IsNotOvertakenByUrgentDataOrAReset) {
    Gateway gateway(one_request);
    constexpr std::uint8_t urg = 32;
    const Connection connection = shifted(half_open(gateway), 0, 9999);
    gateway.send(connection.packet(ack | urg));
    EXPECT_EQ(connection.output().flags, ack);
    EXPECT_EQ(gateway.send(connection.packet(rst)), dropped);
}

TEST(Resuming, AllowsForAFinThatPassedUnseen) {
    Gateway gateway(one_request);
    Connection connection = shifted(half_open(gateway), 0, 9999);
    EXPECT_EQ(connection.say(get), Outcome::probed);
    connection.reply("");
    connection.reply("", fin | ack);
    EXPECT_EQ(connection.say(get), Outcome::probed);
}

TEST(Resuming, LetsAClientGoOnAfterTheServersFinOnceItIsKnownToBeOpen) {
    Gateway gateway(one_request);
    Connection connection = shifted(half_open(gateway), 0, 9999);
    const std::string head = "PUT / HTTP/1.1\r\nContent-Length: 999\r\n\r\n";
    EXPECT_EQ(connection.say(head), Outcome::probed);
    connection.reply("");
    EXPECT_EQ(connection.say(head), Outcome::reached_server);
    connection.reply("HTTP/1.1 413 Too Large\r\n\r\n", fin | ack);
    EXPECT_EQ(connection.say("body"), Outcome::reached_server);
}

TEST(HalfClosing, LetsALostSegmentComeAfterItsFin) {
    Gateway gateway(one_request);
    Connection connection = connect(gateway);
    connection.ask("CONNECT a.test:22 HTTP/1.1\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\n");
    connection.reply("", fin | ack);
    EXPECT_EQ(gateway.send(shifted(connection, 4, 0).packet(fin | ack)), dropped);
    EXPECT_EQ(connection.say("tail"), Outcome::reached_server);
    EXPECT_EQ(gateway.send(connection.packet(fin | ack)), passed);
    EXPECT_EQ(connection.say(get), Outcome::probed);
}

TEST(ReusedPorts, AreNotTakenForRetransmissionsOfTheLastConnection) {
    Gateway gateway(one_request);
    // It began while the port had no rule.
    Connection later = shifted(connect_confirmed(gateway), -5000, 1 << 27);
    later.reply("");
    later.ask();
    later.ask();
    EXPECT_NE(later.ask(), Outcome::reached_server);
}

} // namespace
} // namespace weir::test
