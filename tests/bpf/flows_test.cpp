#include <gtest/gtest.h>

#include "support/connection.h"

namespace weir::test {
namespace {

const std::string tls_hello("\x16\x03\x01\x02\x00\x01\x00\x01", 8);
const std::string upgraded = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n";
const std::string upgrade = "GET /ws HTTP/1.1\r\nUpgrade: websocket\r\n\r\n";

weir_settings with_eight_flows() {
    weir_settings settings = settings_for(1000);
    settings.flow_sets = 1;
    return settings;
}

void expect_free_exchange(Connection& connection, const std::string& said,
                          const std::string& replied) {
    for (int turn = 0; turn < 5; turn++)
        EXPECT_EQ(connection.ask(said, replied), Outcome::reached_server);
}

TEST(Opaque, ConnectionsCountOnce) {
    Gateway gateway(web_rule("limit = 4"));
    for (const std::string& hello : {tls_hello, std::string("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"),
                                     std::string("SSH-2.0-x\r\n")}) {
        Connection connection = connect(gateway);
        connection.ask(hello, "\x16\x03\x03");
        expect_free_exchange(connection, get, ok);
        EXPECT_EQ(connection.say_at(5000, "beyond a hole"), Outcome::reached_server);
    }
    Connection split = connect(gateway);
    Connection refused = connect(gateway);
    split.say("PRI * HT");
    split.say("TP/2.0\r\n\r\n");
    EXPECT_EQ(refused.say(tls_hello), Outcome::reset);
    EXPECT_EQ(gateway.counts().counters.passed, 4);
    EXPECT_EQ(gateway.counts().counters.opaque, 5);
}

TEST(Opaque, ToWeirButNotToTheServerIsStillLimited) {
    Gateway gateway(web_rule("limit = 2"));
    Connection connection = connect(gateway);
    EXPECT_EQ(connection.ask("\x01" + get), Outcome::reached_server);
    EXPECT_EQ(connection.ask("\x01" + get), Outcome::reached_server);
    EXPECT_EQ(connection.ask("\x01" + get), Outcome::reset);
}

TEST(Tunnels, EndCountingOnlyIfTheServerAccepts) {
    Gateway gateway(web_rule("limit = 99"));
    const std::string tunnel = "CONNECT a.test:443 HTTP/1.1\r\n\r\n";
    const std::vector<std::tuple<std::string, std::string, std::uint64_t>> cases{
        {upgrade, upgraded, 1},
        {upgrade, ok, 6},
        {tunnel, "HTTP/1.1 200 Connected\r\n\r\n", 1},
        {tunnel, "HTTP/1.1 405 No\r\nContent-Length: 0\r\n\r\n", 6}};
    for (const auto& [request, response, count] : cases) {
        const std::uint64_t before = gateway.counts().counters.passed;
        Connection connection = connect(gateway);
        connection.ask(request, response);
        expect_free_exchange(connection, get, ok);
        EXPECT_EQ(gateway.counts().counters.passed - before, count) << response;
    }
}

TEST(Proof, AForgerSpendsNothingAndGetsNoReply) {
    Gateway gateway(web_rule("limit = 1"));
    for (const bool sends_syn : {false, true}) {
        Connection forged(gateway);
        if (sends_syn) {
            gateway.send(forged.packet(syn));
            forged.client_next++;
            forged.reply("", syn | ack);
        }
        Connection server = forged;
        forged.server_next = 7;
        const Outcome expected = sends_syn ? Outcome::probed : Outcome::reached_server;
        EXPECT_EQ(forged.say(get), expected);
        forged.reply("", rst);
        server.reply("", ack);
        EXPECT_EQ(forged.say(get), expected);
    }
    EXPECT_EQ(gateway.counts().counters.passed, 0);
    EXPECT_EQ(gateway.outcome(weir_outcome_unproved), 2);
}

TEST(Proof, AForgerCannotDisturbARealConnection) {
    Gateway gateway(web_rule("limit = 2"));
    Connection connection = connect(gateway);
    connection.ask();
    Connection forged = connection;
    forged.server_next += 0x4000'0000;
    forged.say(get);
    forged.client_next += 0x1000;
    gateway.send(forged.packet(rst));
    gateway.send(forged.packet(syn));
    EXPECT_EQ(connection.ask(), Outcome::reached_server);
    EXPECT_EQ(connection.ask(), Outcome::answered);
}

TEST(Flows, SurviveASynFlood) {
    Gateway gateway(web_rule("limit = 1"), with_eight_flows());
    Connection connection = connect(gateway);
    connection.ask();
    for (std::uint32_t n = 0; n < 20'000; n++) {
        Connection forged(gateway, {.source = nth_address(n)});
        gateway.send(forged.packet(syn));
        forged.reply("", syn | ack);
    }
    EXPECT_EQ(connection.ask(), Outcome::answered);
    EXPECT_EQ(gateway.outcome(weir_outcome_flow_evicted), 0);
}

TEST(Flows, ThatEndedAreEvictedFirst) {
    Gateway gateway(web_rule("limit = 999"), with_eight_flows());
    connect(gateway);
    for (int each = 0; each < 50; each++) {
        gateway.wait(1s);
        connect(gateway).reply("", fin | ack);
    }
    EXPECT_EQ(gateway.outcome(weir_outcome_flow_evicted), 0);
}

TEST(OutOfSync, RequestsHiddenFromTheFramerAreChargedWhenTheServerAnswers) {
    Gateway gateway(web_rule("limit = 5"));
    Connection connection = connect(gateway);
    // A server that takes no body with a GET finds requests where weir sees one.
    connection.ask("GET / HTTP/1.1\r\nContent-Length: 128\r\n\r\n" + get + get + get + get,
                   ok + ok + ok + ok + ok);
    EXPECT_EQ(gateway.counts().counters.passed, 5);
    EXPECT_NE(connection.ask(), Outcome::reached_server);
}

const std::string head_request = "HEAD / HTTP/1.1\r\n\r\n";
const std::string huge = "HTTP/1.1 200 OK\r\nContent-Length: 999999999\r\n\r\n";

TEST(OutOfSync, ResponsesToHeadHideNothing) {
    Gateway gateway(web_rule("limit = 99"));
    Connection connection = connect(gateway);
    connection.ask("GET / HTTP/1.1\r\nContent-Length: 38\r\n\r\n" + head_request + head_request +
                       head_request,
                   ok + huge + huge + huge);
    gateway.send(connection.packet(ack));
    EXPECT_EQ(gateway.counts().counters.passed, 4);
}

const std::string hides_three = "GET / HTTP/1.1\r\nContent-Length: 96\r\n\r\n" + get + get + get;

TEST(Pipelines, KeepTrackOfAResponseToHeadWhileTheNextHeadIsHalfRead) {
    Gateway gateway(web_rule("limit = 99\npaths = ['/']"));
    Connection connection = connect(gateway);
    connection.ask(head_request + hides_three.substr(0, 20), huge);
    connection.ask(hides_three.substr(20), ok + ok + ok + ok);
    gateway.send(connection.packet(ack));
    EXPECT_EQ(gateway.counts().counters.passed, 5);
}

TEST(Pipelines, GetNoAnswerAtTheEndOfABodyThatLastsUntilTheClose) {
    Gateway gateway(web_rule("limit = 1\npaths = ['/']"));
    Connection connection = connect(gateway);
    connection.ask(get + get.substr(0, 20), "HTTP/1.1 200 OK\r\n\r\nthe start");
    EXPECT_EQ(connection.say(get.substr(20)), Outcome::reset);
}

TEST(Pipelines, HideNothingBehindAResponseThatCannotBeFramed) {
    Gateway gateway(web_rule("limit = 99"));
    Connection connection = connect(gateway);
    connection.ask(head_request + hides_three, "HTTP/1.1 200 OK\r\n\r\n");
    connection.ask(get, ok + ok + ok + ok + ok);
    gateway.send(connection.packet(ack));
    EXPECT_EQ(gateway.counts().counters.passed, 6);
}

TEST(Pipelines, AreNotChargedAgainAfterAResponseWasLostOnItsWayHere) {
    Gateway gateway(web_rule("limit = 99"));
    Connection connection = connect(gateway);
    connection.say(get);
    connection.server_next += 100;
    for (int each = 0; each < 4; each++) {
        connection.reply("more of a body");
        connection.say(get);
    }
    connection.reply(ok + ok + ok + ok);
    gateway.send(connection.packet(ack));
    EXPECT_EQ(gateway.counts().counters.passed, 5);
}

TEST(Tunnels, AreFoundWhenTheirHeadComesLate) {
    Gateway gateway(web_rule("limit = 2"));
    for (const auto& [request, head] :
         {std::pair(upgrade, upgraded),
          {"CONNECT a:1 HTTP/1.1\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\n"}}) {
        Connection connection = connect(gateway);
        connection.say(request);
        Connection earlier = connection;
        connection.server_next += static_cast<std::uint32_t>(head.size());
        connection.reply("\x81\x02hi");
        earlier.reply(head);
        expect_free_exchange(connection, "\x81\x82mask", "\x81\x02hi");
    }
    EXPECT_EQ(gateway.counts().counters.passed, 2);
}

TEST(Opaque, ConnectionsThatTheClientResetFreeTheirPort) {
    Gateway gateway(web_rule("limit = 1"));
    Connection connection = connect(gateway, {.source_port = 999});
    connection.ask(tls_hello, tls_hello);
    connection.say("\x17\x03\x03 data");
    gateway.send(connection.packet(rst | ack));
    EXPECT_FALSE(Connection(gateway, {.source_port = 999, .seq = 0x7000'0000}).open());
}

TEST(Flows, ThatTheServerClosedChargeNothing) {
    Gateway gateway(web_rule("limit = 2"));
    Connection stale = connect(gateway);
    stale.ask();
    stale.reply("", fin | ack);
    EXPECT_EQ(stale.say(get), Outcome::reached_server);
    EXPECT_EQ(gateway.outcome(weir_outcome_after_close), 1);
    EXPECT_EQ(connect(gateway).ask(), Outcome::reached_server);
}

TEST(Flows, ThatOnlyLookClosedAreStillLimited) {
    Gateway gateway(web_rule("limit = 1"));
    Connection reset = connect(gateway);
    Connection reopened = connect(gateway);
    gateway.send(reset.packet(rst));
    EXPECT_EQ(reset.ask(), Outcome::discarded);

    reopened.reply("", fin | ack);
    reopened.server_next += 1000;
    for (int request = 0; request < 3; request++)
        reopened.ask();
    EXPECT_NE(reopened.ask(), Outcome::reached_server);
}

TEST(Syn, LosesItsMptcpOptionAndItsData) {
    Gateway gateway(web_rule("limit = 1"));
    for (const char* source : {"192.0.2.1", "2001:db8::1"}) {
        const Connection connection(
            gateway, {.source = source, .tcp_options = {2, 4, 5, 0xb4, 30, 4, 1, 1, 1, 3, 3, 7}});
        const Packet sent = connection.packet(syn | 0xc0, get);
        ASSERT_EQ(gateway.send(sent), passed);
        const Packet plain = connection.output();
        EXPECT_EQ(plain.tcp_options, (Bytes{2, 4, 5, 0xb4, 1, 1, 1, 1, 1, 3, 3, 7}));
        EXPECT_EQ(std::tie(plain.source, plain.port, plain.seq, plain.flags),
                  std::tie(sent.source, sent.port, sent.seq, sent.flags));
        EXPECT_EQ(plain.payload, "");
    }
    EXPECT_EQ(gateway.outcome(weir_outcome_mptcp_blanked), 2);
    EXPECT_EQ(gateway.outcome(weir_outcome_syn_data_stripped), 2);
}

} // namespace
} // namespace weir::test
