#include <gtest/gtest.h>

#include "support/connection.h"
#include "support/tc.h"

namespace weir::test {
namespace {

constexpr std::uint32_t reply_mark = 0x77656972;
constexpr std::uint32_t foreign_mark = 7;

/// Makes XDP leave every reply to tc.
const std::string generic_mode = "xdp_mode = 'generic'\n";

const Bytes timestamp{1, 1, 8, 10, 0, 0, 0, 1, 0, 0, 0, 2};
const Bytes echoed_timestamp{1, 1, 8, 10, 0, 0, 0, 2, 0, 0, 0, 1};
const Bytes late_timestamp{1, 3, 3, 7, 8, 10, 0, 0, 0, 1, 0, 0, 0, 2, 1, 1};
const Bytes segment_size_1220{2, 4, 0x04, 0xc4};
const Bytes mptcp_capable{30, 4, 1, 1};
const Bytes four_nops{1, 1, 1, 1};

/// Every row is run for each. Their sources differ, so each has its own budget.
const std::vector<Packet> clients{
    {.source = "192.0.2.1"},
    {.source = "192.0.2.2", .hop_limit = 57, .tcp_options = timestamp},
    {.source = "192.0.2.3", .ipv4_option_bytes = 12},
    {.source = "192.0.2.4", .ipv4_option_bytes = 40, .tcp_options = late_timestamp},
    {.source = "192.0.2.5", .tags = {0x8100}},
    {.source = "2001:db8:1::1"},
    {.source = "2001:db8:2::1", .hop_limit = 57, .tcp_options = timestamp},
    {.source = "2001:db8:3::1", .extensions = {{}}},
    {.source = "2001:db8:4::1", .extensions = {{0, 8}, {60, 24}}, .tcp_options = late_timestamp},
};

std::string answer(const std::string& status) {
    return "HTTP/1.1 " + status +
           "\r\nRetry-After: 60\r\nCache-Control: no-store\r\n"
           "Content-Length: 0\r\nConnection: close\r\n\r\n";
}

const std::string unavailable = answer("503 Service Unavailable");

/// Compares as text, because GoogleTest prints only the start of a vector.
std::string hex(const Bytes& frame) {
    std::string text;
    for (const std::uint8_t byte : frame)
        text += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15], ' '};
    return text;
}

void expect_result(const TcResult& result, const TcResult& expected) {
    EXPECT_EQ(result.verdict, expected.verdict);
    EXPECT_EQ(hex(result.frame), hex(expected.frame));
    EXPECT_EQ(result.mark, expected.mark);
    ASSERT_EQ(result.clones.size(), expected.clones.size());
    for (std::size_t at = 0; at < result.clones.size(); at++) {
        EXPECT_EQ(hex(result.clones[at].frame), hex(expected.clones[at].frame));
        EXPECT_EQ(result.clones[at].mark, expected.clones[at].mark);
    }
}

// The states that a row's segment can meet, under a limit of one request.

Connection unopened(Gateway& gateway, const Packet& client) { return Connection(gateway, client); }

Connection awaiting_response(Gateway& gateway, const Packet& client) {
    Connection connection = connect(gateway, client);
    EXPECT_EQ(connection.say(get), Outcome::reached_server);
    return connection;
}

Connection served(Gateway& gateway, const Packet& client) {
    Connection connection = awaiting_response(gateway, client);
    connection.reply(ok);
    return connection;
}

Connection answered(Gateway& gateway, const Packet& client) {
    Connection connection = served(gateway, client);
    EXPECT_EQ(connection.say(get), Outcome::answered);
    return connection;
}

Connection opened_by_cookie(Gateway& gateway, const Packet& client) {
    served(gateway, client);
    Connection connection(gateway, client);
    EXPECT_FALSE(connection.open());
    return connection;
}

/// The cookie is secret, so only a first SYN can show what the next one must get.
Connection unopened_over_limit(Gateway& gateway, const Packet& client) {
    served(gateway, client);
    Connection connection(gateway, client);
    EXPECT_EQ(gateway.send(connection.packet(syn)), sent_back);
    connection.server_next = connection.output().seq;
    return connection;
}

Connection answer_received(Gateway& gateway, const Packet& client) {
    Connection connection = opened_by_cookie(gateway, client);
    EXPECT_EQ(connection.say(get), Outcome::answered);
    connection.server_next += static_cast<std::uint32_t>(unavailable.size()) + 1;
    return connection;
}

struct Segment {
    std::uint8_t flags = 0;
    std::string payload{};
    Bytes more_options{}; ///< After the client's own.
};

struct ToClient {
    std::uint8_t flags = 0;
    std::size_t acknowledged = 0;
    std::string payload{};
};

struct ReplyRow {
    const char* name;
    Connection (*state)(Gateway&, const Packet&);
    Segment input;
    int verdict;
    std::optional<ToClient> to_client{};
    std::optional<Segment> to_server{};
    std::string rule_keys{};
};

const std::string tls = "\x16\x03\x01 hello";
const std::string upload =
    "POST / HTTP/1.1\r\nContent-Length: 1400\r\n\r\n" + std::string(1400, 'a');
const std::string as_long_as_answer = "GET /" + std::string(unavailable.size() - 5, 'a');
constexpr std::uint8_t last = ack | psh | fin;
constexpr auto none = std::nullopt;

// clang-format off
const std::vector<ReplyRow> reply_rows{
    {"SynAck",            unopened_over_limit, {syn},                    tc_redirected, {{syn | ack, 1}}},
    {"SynAckIgnoresData", unopened_over_limit, {syn, get},               tc_redirected, {{syn | ack, 1}}},
    {"Answer503",         served,              {ack, get},               tc_redirected, {{last, get.size(), unavailable}}},
    {"Answer429",         served,              {ack, get},               tc_redirected, {{last, get.size(), answer("429 Too Many Requests")}}, none, "status = 429"},
    {"AnswerShrinks",     served,              {ack, upload},            tc_redirected, {{last, upload.size(), unavailable}}},
    {"AnswerKeepsLength", served,              {ack, as_long_as_answer}, tc_redirected, {{last, unavailable.size(), unavailable}}},
    {"AnswerAfterCookie", opened_by_cookie,    {ack, get},               tc_redirected, {{last, get.size(), unavailable}}},
    {"Close",             opened_by_cookie,    {ack | fin},              tc_redirected, {{ack | fin, 1}}},
    {"Acknowledge",       answer_received,     {ack | fin, "end"},       tc_redirected, {{ack, 4}}},
    {"ResetClient",       opened_by_cookie,    {ack, tls},               tc_redirected, {{ack | rst, tls.size()}}},
    {"ResetServer",       answered,            {ack, get},               tc_passed,     none,                      {{rst}}},
    {"ResetBoth",         awaiting_response,   {ack, get},               tc_passed,     {{ack | rst, get.size()}}, {{rst}}},
    {"SynLosesMptcp",     unopened,            {syn, "", mptcp_capable}, tc_passed,     none,                      {{syn, "", four_nops}}},
    {"SynLosesData",      unopened,            {syn | psh, get},         tc_passed,     none,                      {{syn}}},
};
// clang-format on

Packet client_packet(const Connection& connection, const Segment& segment) {
    Packet packet = connection.packet(segment.flags, segment.payload);
    for (const std::uint8_t byte : segment.more_options)
        packet.tcp_options.push_back(byte);
    return packet;
}

Bytes frame_to_client(const Connection& connection, const ToClient& reply) {
    Packet packet = connection.server_packet(reply.flags, reply.payload);
    packet.dont_fragment = true;
    packet.acked += static_cast<std::uint32_t>(reply.acknowledged);
    packet.window = (reply.flags & rst) != 0 ? 0 : 0xffff;
    if ((reply.flags & syn) != 0)
        packet.tcp_options = segment_size_1220;
    else if (!connection.packet(ack).tcp_options.empty())
        packet.tcp_options = echoed_timestamp;
    return frame_of(packet);
}

Bytes frame_to_server(const Connection& connection, const Segment& segment) {
    Packet packet = client_packet(connection, segment);
    packet.dont_fragment = true;
    packet.ipv4_option_bytes = 0;
    packet.extensions.clear();
    if (segment.flags == rst) {
        packet.window = 0;
        packet.tcp_options.clear();
    }
    return frame_of(packet);
}

/// What goes on to the server keeps its mark, and what goes back gets weir's.
TcResult expected_of(const ReplyRow& row, const Connection& connection) {
    TcResult expected{row.verdict};
    if (row.to_server) {
        expected.frame = frame_to_server(connection, *row.to_server);
        expected.mark = foreign_mark;
        if (row.to_client)
            expected.clones = {{frame_to_client(connection, *row.to_client), reply_mark}};
    } else if (row.to_client) {
        expected.frame = frame_to_client(connection, *row.to_client);
        expected.mark = reply_mark;
    }
    return expected;
}

/// Both tests expect the same bytes, so XDP and tc must agree.
class ReplyAction : public testing::TestWithParam<std::size_t> {
  protected:
    void SetUp() override {
        for (const Packet& client : clients)
            connections.push_back(row.state(gateway, client));
    }

    const ReplyRow& row = reply_rows[GetParam()];
    const std::string rules = web_rule("limit = 1\n" + row.rule_keys);
    Gateway gateway{rules};
    std::vector<Connection> connections;
};

TEST_P(ReplyAction, InGenericMode) {
    gateway.apply(generic_mode + rules);
    for (const Connection& connection : connections) {
        const Packet input = client_packet(connection, row.input);
        SCOPED_TRACE(input.source);
        ASSERT_EQ(gateway.send(input), passed);
        const TcResult expected = expected_of(row, connection);
        EXPECT_NE(gateway.output(), expected.frame) << "XDP must leave the rewrite to tc";
        expect_result(run_ingress(gateway, gateway.output(), foreign_mark), expected);
    }
}

TEST_P(ReplyAction, InNativeMode) {
    for (const Connection& connection : connections) {
        const Packet input = client_packet(connection, row.input);
        SCOPED_TRACE(input.source);
        ASSERT_EQ(gateway.send(input), row.to_server ? passed : sent_back);
        const TcResult expected = expected_of(row, connection);
        // Only tc can make two packets of one.
        if (expected.clones.empty())
            EXPECT_EQ(hex(gateway.output()), hex(expected.frame));
        else
            expect_result(run_ingress(gateway, gateway.output(), foreign_mark), expected);
    }
}

INSTANTIATE_TEST_SUITE_P(Tc, ReplyAction, testing::Range(std::size_t{0}, reply_rows.size()),
                         [](const auto& each) { return reply_rows[each.param].name; });

class Token : public testing::Test {
  protected:
    static constexpr std::size_t seq_at = 14 + 20 + 4;
    static constexpr std::size_t flags_at = 14 + 20 + 13;

    void SetUp() override {
        const Connection connection = served(gateway, {});
        gateway.apply(generic_mode + web_rule("limit = 1"));
        request = frame_of(connection.packet(ack, get));
        ASSERT_EQ(gateway.send(request), passed);
        with_token = gateway.output();
        reply = {tc_redirected, frame_to_client(connection, {last, get.size(), unavailable}),
                 reply_mark};
    }

    Gateway gateway{web_rule("limit = 1")};
    Bytes request;
    Bytes with_token;
    TcResult reply;
};

TEST_F(Token, ReplacesTheNumbersAndSetsEveryFlagSoThatAServerWouldDiscardIt) {
    Bytes expected = request;
    std::copy_n(&with_token.at(seq_at), 8, &expected.at(seq_at));
    expected.at(flags_at) = 0xff;
    EXPECT_EQ(hex(with_token), hex(expected));
}

TEST_F(Token, WithAnyByteWrongIsLeftAloneAndDoesNotSpendTheRealOne) {
    for (const std::size_t at : {seq_at, seq_at + 1, seq_at + 2, seq_at + 3, seq_at + 4, seq_at + 5,
                                 seq_at + 6, seq_at + 7, flags_at}) {
        SCOPED_TRACE(at);
        Bytes forged = with_token;
        forged.at(at) ^= 0x80;
        expect_result(run_ingress(gateway, forged), {tc_passed, forged});
    }
    expect_result(run_ingress(gateway, with_token), reply);
}

TEST_F(Token, IsGoodOnce) {
    expect_result(run_ingress(gateway, with_token), reply);
    expect_result(run_ingress(gateway, with_token), {tc_passed, with_token});
}

TEST_F(Token, OfZeroMatchesNoEmptyEntry) {
    expect_result(run_ingress(gateway, with_token), reply);
    std::fill_n(&with_token.at(seq_at), 8, 0);
    expect_result(run_ingress(gateway, with_token), {tc_passed, with_token});
}

TEST(Tc, GivesEachOfAThousandQueuedPacketsItsOwnReply) {
    struct Queued {
        std::chrono::steady_clock::time_point since;
        Bytes with_token;
        Bytes reply;
    };
    Gateway gateway(generic_mode + web_rule("limit = 1"), 10'000);
    std::vector<Connection> connections;
    std::generate_n(std::back_inserter(connections), 1000, [&] { return connect(gateway); });
    served(gateway, {});

    std::vector<Queued> queue;
    for (const Connection& connection : connections) {
        const auto since = std::chrono::steady_clock::now();
        ASSERT_EQ(gateway.send(connection.packet(ack, get)), passed);
        queue.push_back({since, gateway.output(),
                         frame_to_client(connection, {last, get.size(), unavailable})});
    }
    // Tokens expire by the real clock, so a machine that stalls here may rightly lose the oldest.
    const auto oldest_kept = std::min(std::chrono::steady_clock::now() - 1s, queue.back().since);
    for (const Queued& queued : queue)
        if (queued.since >= oldest_kept)
            expect_result(run_ingress(gateway, queued.with_token),
                          {tc_redirected, queued.reply, reply_mark});
}

TEST(Tc, LeavesOrdinaryPacketsAloneInBothDirections) {
    Gateway gateway(generic_mode + web_rule("limit = 1") + udp_rule("name = 'dns'\nlimit = 1"));
    Bytes arp = frame_of({});
    arp.at(13) = 0x06;
    std::vector<Bytes> frames{arp, frame_of({}), frame_of({.source = "2001:db8::1"}),
                              frame_of({.protocol = icmp, .source_port = 0x0800}),
                              frame_of({.fragment = Fragment{8, 8}, .payload = "a second"})};
    for (const Packet& client : clients) {
        const Connection connection(gateway, client);
        for (const Packet& packet :
             {connection.packet(syn), connection.packet(ack | psh, get), connection.packet(0xff),
              connection.server_packet(ack, ok), connection.server_packet(rst)})
            frames.push_back(frame_of(packet));
    }
    for (const Bytes& frame : frames) {
        expect_result(run_ingress(gateway, frame, foreign_mark), {tc_passed, frame, foreign_mark});
        expect_result(run_egress(gateway, frame, foreign_mark), {tc_passed, frame, foreign_mark});
    }
}

/// Connection's own replies go through weir_replay. These go through weir_egress.
class Egress : public testing::Test {
  protected:
    void leave(const Packet& packet, int verdict = tc_passed, std::uint32_t mark = 0) {
        const Bytes frame = frame_of(packet);
        expect_result(run_egress(gateway, frame, mark), {verdict, frame, mark});
    }

    void respond(Connection& connection, const std::string& text) {
        leave(connection.server_packet(ack, text));
        connection.server_next += static_cast<std::uint32_t>(text.size());
    }

    Connection shake_hands(const Packet& client, std::uint32_t mark = 0) {
        Connection connection(gateway, client);
        EXPECT_EQ(gateway.send(connection.packet(syn)), passed);
        connection.client_next++;
        leave(connection.server_packet(syn | ack), tc_passed, mark);
        connection.server_next++;
        EXPECT_EQ(gateway.send(connection.packet(ack)), passed);
        return connection;
    }

    Gateway gateway{web_rule("limit = 1")};
};

TEST_F(Egress, LearnsTheHandshakeAndTheEndOfAResponse) {
    for (const Packet& client : clients) {
        SCOPED_TRACE(client.source);
        Connection connection = shake_hands(client);
        ASSERT_EQ(connection.say(get), Outcome::reached_server);
        respond(connection, "HTTP/1.1 200 OK\r\nContent-Le");
        respond(connection, "ngth: 2000\r\n\r\n" + std::string(1000, 'a'));
        respond(connection, std::string(1000, 'a'));
        ASSERT_EQ(connection.say(get), Outcome::answered);
        EXPECT_EQ(hex(gateway.output()),
                  hex(frame_to_client(connection, {last, get.size(), unavailable})));
    }
    const auto counters = gateway.counts().counters;
    EXPECT_EQ(std::tuple(counters.passed, counters.limited),
              std::tuple(clients.size(), clients.size()));
}

TEST_F(Egress, KnowsThatAResponseIsUnfinished) {
    for (const Packet& client : clients) {
        Connection connection = shake_hands(client);
        ASSERT_EQ(connection.say(get), Outcome::reached_server);
        respond(connection, ok.substr(0, ok.size() - 1));
        EXPECT_EQ(connection.say(get), Outcome::reset) << client.source;
    }
}

TEST_F(Egress, DropsWhatTheServerSendsAfterAnAnswer) {
    for (const Packet& client : clients) {
        SCOPED_TRACE(client.source);
        const Connection connection = answered(gateway, client);
        leave(connection.server_packet(ack, "late words"), tc_dropped);
        leave(connection.server_packet(ack | fin), tc_dropped, foreign_mark);
    }
}

TEST_F(Egress, PassesTheAnswerThatIngressMadeByItsMark) {
    const Connection connection = served(gateway, {});
    gateway.apply(generic_mode + web_rule("limit = 1"));
    ASSERT_EQ(gateway.send(connection.packet(ack, get)), passed);
    const TcResult reply = run_ingress(gateway, gateway.output());
    expect_result(run_egress(gateway, reply.frame, reply.mark),
                  {tc_passed, reply.frame, reply_mark});
    expect_result(run_egress(gateway, reply.frame), {tc_dropped, reply.frame});
}

TEST_F(Egress, LearnsNoHandshakeFromAMarkedSynAck) {
    EXPECT_EQ(shake_hands({}, reply_mark).say(get), Outcome::reached_server);
    EXPECT_EQ(gateway.outcome(weir_outcome_syn_ack_seen), 0);
    EXPECT_EQ(gateway.counts().counters.passed, 0);
}

} // namespace
} // namespace weir::test
