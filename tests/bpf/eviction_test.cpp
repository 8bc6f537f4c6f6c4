// Connections that weir has lost track of, to a full table or to a change of capacity.
#include <gtest/gtest.h>

#include "datapath/engine/load.h"
#include "datapath/engine/names.h"
#include "support/connection.h"

namespace weir::test {
namespace {

const std::string expecting_put =
    "PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 76\r\n\r\n";

weir_settings with_one_set_each() {
    weir_settings settings = settings_for(1000);
    settings.flow_sets = settings.handshake_sets = 1;
    return settings;
}

/// Opens a set's worth of connections, each of which says `text`.
void fill_flows(Gateway& gateway, const std::string& text = "") {
    gateway.wait(2s);
    for (std::uint32_t each = 0; each < 8; each++) {
        Connection connection = connect(gateway, {.source = nth_address(each)});
        if (!text.empty())
            connection.say(text);
    }
    gateway.wait(2s);
}

/// As a real client and server do: the probe draws an ACK, and the data comes again.
Outcome ask_through_probe(Connection& connection, const std::string& request,
                          const std::string& response = ok) {
    EXPECT_EQ(connection.say(request), Outcome::probed);
    const Packet probe = connection.output();
    EXPECT_EQ(std::tuple(probe.seq, probe.acked),
              std::tuple(connection.client_next - 1, connection.server_next));
    connection.reply("");
    return connection.ask(request, response);
}

TEST(Eviction, OfAnIdleFlowHidesNoRequest) {
    Gateway gateway(login_rule, with_one_set_each());
    Connection connection = connect(gateway);
    for (const Outcome expected :
         {Outcome::reached_server, Outcome::reached_server, Outcome::answered}) {
        fill_flows(gateway);
        EXPECT_EQ(ask_through_probe(connection, login), expected);
    }
    EXPECT_EQ(gateway.counts().counters.passed, 2);
}

TEST(Eviction, OfAConnectionThatBeganUnseenHidesNoRequest) {
    Gateway gateway(login_rule, with_one_set_each());
    Connection connection(gateway, {.source = "10.9.0.1"});
    ASSERT_EQ(connection.ask(login), Outcome::reached_server);
    for (const Outcome expected :
         {Outcome::reached_server, Outcome::reached_server, Outcome::answered}) {
        fill_flows(gateway);
        EXPECT_EQ(ask_through_probe(connection, login), expected);
    }
}

TEST(Eviction, BeforeTheResponsesChargesNoRequestTwice) {
    Gateway gateway(web_rule("limit = 3\npaths = ['/']"), with_one_set_each());
    Connection connection = connect(gateway);
    ASSERT_EQ(connection.say(get + get), Outcome::reached_server);
    connection.reply("");
    fill_flows(gateway);
    gateway.send(connection.packet(ack));
    connection.reply(ok + ok);
    ASSERT_EQ(gateway.outcome(weir_outcome_picked_up), 1);
    EXPECT_EQ(connection.say(get.substr(0, 20)), Outcome::reached_server);
    EXPECT_EQ(connection.ask(get.substr(20)), Outcome::reached_server);
    EXPECT_EQ(gateway.outcome(weir_outcome_charged_late), 0);
    EXPECT_EQ(gateway.counts().counters.passed, 3);
}

TEST(Eviction, OfAPipelineThatGoesOnChargesNoRequestTwice) {
    Gateway gateway(web_rule("limit = 99"), with_one_set_each());
    Connection connection = connect(gateway);
    connection.say(get + get + get);
    connection.reply("");
    fill_flows(gateway);
    ask_through_probe(connection, get, ok + ok + ok + ok);
    gateway.send(connection.packet(ack));
    EXPECT_EQ(gateway.counts().counters.passed, 4);
}

TEST(Eviction, OfAHandshakeHidesNoRequest) {
    Gateway gateway(login_rule, with_one_set_each());
    const auto answer_syn = [&](Connection& connection) {
        gateway.send(connection.packet(syn));
        connection.client_next++;
        connection.reply("", syn | ack);
        connection.server_next++;
        gateway.wait(100ms);
    };
    for (const Outcome expected :
         {Outcome::reached_server, Outcome::reached_server, Outcome::answered}) {
        Connection connection(gateway);
        answer_syn(connection);
        for (std::uint32_t n = 0; n < 4; n++) {
            Connection forged(gateway, {.source = nth_address(n)});
            answer_syn(forged);
        }
        gateway.send(connection.packet(ack));
        EXPECT_EQ(ask_through_probe(connection, login), expected);
    }
}

TEST(Eviction, LetsNoForgerSpendOrGetAFlow) {
    Gateway gateway(login_rule, with_one_set_each());
    connect(gateway);
    fill_flows(gateway);
    Connection forged(gateway);
    gateway.send(forged.packet(syn));
    forged.client_next++;
    forged.reply("", syn | ack);
    Connection server = forged;
    server.server_next++;
    forged.server_next = 7;
    for (int tries = 0; tries < 3; tries++) {
        EXPECT_EQ(forged.say(login), Outcome::probed);
        server.reply("");
    }
    EXPECT_EQ(gateway.outcome(weir_outcome_picked_up), 0);
    EXPECT_EQ(gateway.counts().counters.passed, 0);
}

TEST(Eviction, SparesUploadsAndBreaksNoTunnel) {
    Gateway gateway(web_rule("limit = 3"), with_one_set_each());
    Connection sender = connect(gateway);
    Connection tls = connect(gateway);
    Connection socket = connect(gateway);
    sender.ask(expecting_put, "HTTP/1.1 100 Continue\r\n\r\n");
    tls.ask("\x16\x03\x01 hello", "\x16\x03\x03 hello");
    socket.ask("GET /ws HTTP/1.1\r\n\r\n", "HTTP/1.1 101 Switching Protocols\r\n\r\n");
    fill_flows(gateway);
    EXPECT_EQ(sender.ask(login + login), Outcome::reached_server);
    for (const auto& [connection, data] :
         {std::pair(&tls, "\x17\x03\x03 data"), {&socket, "\x81\x82mask"}}) {
        EXPECT_EQ(ask_through_probe(*connection, data, data), Outcome::reached_server);
        for (int turn = 0; turn < 5; turn++)
            EXPECT_EQ(connection->ask(data, data), Outcome::reached_server);
    }
    EXPECT_EQ(gateway.counts().counters.passed, 3);
}

TEST(Eviction, InTheMiddleOfARequestEndsTheConnection) {
    Gateway gateway(login_rule, with_one_set_each());
    Connection connection = connect(gateway);
    connection.ask(login.substr(0, 30), "");
    fill_flows(gateway, "GET /");
    EXPECT_EQ(connection.say(login.substr(30)), Outcome::reset);
    EXPECT_EQ(gateway.outcome(weir_outcome_not_resumed), 1);
    EXPECT_EQ(gateway.sandbox().engine()[maps::partial_heads].keys().size(), 8);
}

TEST(Eviction, AfterALostResetLetsNoHalfRequestBeFinished) {
    Gateway gateway(login_rule, with_one_set_each());
    Connection connection = connect(gateway);
    connection.ask(login);
    connection.ask(login);
    connection.ask(login.substr(0, 30), "");
    ASSERT_EQ(connection.say(login.substr(30)), Outcome::answered);
    gateway.send(connection.packet(ack));
    ASSERT_EQ(connection.output().flags, rst);
    fill_flows(gateway);
    EXPECT_EQ(connection.say(login.substr(30)), Outcome::reset);
}

TEST(Eviction, HoldsNothingBackWhereRepliesAreNotSeen) {
    Gateway gateway(login_rule, with_one_set_each());
    Connection connection = connect(gateway);
    fill_flows(gateway);
    EXPECT_EQ(Connection(gateway, {.source = "10.9.0.1"}).say(login), Outcome::reached_server)
        << "no reply to that network was ever seen";
    std::vector<Outcome> outcomes;
    for (int tries = 0; tries < 3; tries++) {
        outcomes.push_back(connection.say_at(0, login));
        gateway.wait(1100ms);
    }
    EXPECT_EQ(outcomes, (std::vector{Outcome::probed, Outcome::probed, Outcome::reached_server}));
}

TEST(Resize, KeepsEveryFlowWhereItStands) {
    Gateway gateway(login_rule);
    Connection idle = connect(gateway);
    Connection in_head = connect(gateway);
    Connection sender = connect(gateway);
    idle.ask(login);
    in_head.say(login.substr(0, 30));
    sender.say(expecting_put);
    for (const std::uint32_t capacity : {200'000U, 1000U})
        gateway.apply(login_rule, capacity);
    sender.reply("HTTP/1.1 100 Continue\r\n\r\n");
    EXPECT_EQ(sender.ask(login + login), Outcome::reached_server);
    EXPECT_EQ(in_head.ask(login.substr(30)), Outcome::reached_server);
    EXPECT_EQ(idle.ask(login), Outcome::answered);
    EXPECT_EQ(gateway.counts().counters.passed, 2);
    EXPECT_TRUE(gateway.sandbox().engine()[maps::partial_heads].keys().empty());
    EXPECT_EQ(gateway.blocks(), 0);
    EXPECT_EQ(gateway.sandbox().engine().settings().previous_flow_sets, 0);
}

TEST(Resize, ToASmallerTableKeepsOpenFlowsBeforeEndedOnes) {
    Gateway gateway(login_rule, 330'000);
    const std::uint32_t sets = gateway.sandbox().engine().settings().flow_sets;
    for (std::uint32_t ended = 0; ended < 7 * sets; ended++)
        connect(gateway).reply("", fin | ack);
    std::vector<Connection> open;
    for (int each = 0; each < 40; each++)
        open.emplace_back(connect(gateway)).say(expecting_put);
    gateway.apply(login_rule, 5000);
    ASSERT_LT(gateway.sandbox().engine().settings().flow_sets, sets / 2);
    EXPECT_EQ(gateway.outcome(weir_outcome_flow_evicted), 0);
    for (Connection& each : open)
        EXPECT_EQ(each.say("x"), Outcome::reached_server);
}

TEST(Eviction, TakesTheFlowsOfASourceThatHasMoreThanItsShare) {
    Gateway gateway(login_rule, with_one_set_each());
    Connection idle = connect(gateway);
    idle.ask();
    Connection asking = connect(gateway, {.source = "192.0.2.2"});
    asking.say("GET / HTTP/1.1\r\n");
    for (int each = 0; each < 50; each++) {
        gateway.wait(2s);
        connect(gateway, {.source = "203.0.113.9"}).say("GET / HTTP/1.1\r\n");
    }
    EXPECT_EQ(gateway.outcome(weir_outcome_flow_evicted), 44);
    EXPECT_EQ(idle.ask(), Outcome::reached_server);
    EXPECT_EQ(asking.ask("\r\n"), Outcome::reached_server);
}

} // namespace
} // namespace weir::test
