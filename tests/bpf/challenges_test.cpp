// Connections rules, where SYNs may be forged.
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "datapath/tables/overrides.h"
#include "support/connection.h"

namespace weir::test {
namespace {

std::string connections_rule(const std::string& lines) {
    return web_rule("count = 'connections'\n" + lines);
}

enum class Opening { at_once, challenged, refused };

class Challenges : public testing::Test {
  protected:
    void start(const std::string& rules) {
        gateway.apply(rules);
        Connection(gateway).reply("", rst | ack);
    }

    /// As a real client would, with one SYN after a challenge.
    Opening open(const std::string& source = "192.0.2.1") {
        Connection connection(gateway, {.source = source});
        std::uint32_t verdict = gateway.send(connection.packet(syn));
        const bool is_challenged = verdict == sent_back;
        if (is_challenged) {
            EXPECT_EQ(answer_challenge(connection), dropped);
            verdict = gateway.send(connection.packet(syn));
        }
        if (verdict != passed || complete(connection) != passed)
            return Opening::refused;
        return is_challenged ? Opening::challenged : Opening::at_once;
    }

    std::uint32_t answer_challenge(const Connection& connection) {
        Packet reset = connection.packet(rst);
        reset.seq = connection.output().acked;
        return gateway.send(reset);
    }

    std::uint32_t complete(Connection& connection) {
        connection.client_next++;
        connection.reply("", syn | ack);
        connection.server_next++;
        return gateway.send(connection.packet(ack));
    }

    /// Returns how many reached the server. With no source, each has a new one.
    int forge(int count, const std::string& source = "", bool is_answered = false) {
        int reached = 0;
        for (int each = 0; each < count; each++) {
            Connection forged(gateway, {.source = source.empty() ? nth_address(forged_) : source,
                                        .seq = 1000 + forged_});
            forged_++;
            std::uint32_t verdict = gateway.send(forged.packet(syn));
            if (verdict == sent_back && is_answered) {
                answer_challenge(forged);
                verdict = gateway.send(forged.packet(syn));
            }
            if (verdict != passed)
                continue;
            reached++;
            forged.client_next++;
            forged.reply("", syn | ack);
            gateway.send(forged.packet(ack)); // A guess, and one short.
        }
        return reached;
    }

    Gateway gateway{""};

  private:
    std::uint32_t forged_ = 0;
};

TEST_F(Challenges, SpareTheServerAndLetNewClientsInUnderACap) {
    start(connections_rule("key = []\nlimit = 20\nwindow = '1s'"));
    EXPECT_EQ(forge(500), 20);
    EXPECT_EQ(gateway.counts().counters.passed + gateway.counts().counters.limited, 0);
    for (int client = 1; client <= 20; client++)
        EXPECT_EQ(open(client % 2 == 0 ? "192.0.2." + std::to_string(client)
                                       : "2001:db8:" + std::to_string(client) + "::1"),
                  Opening::challenged);
    EXPECT_EQ(open("192.0.2.99"), Opening::refused);
    EXPECT_EQ(gateway.outcome(weir_outcome_proved), 21);
    gateway.wait(1s);
    EXPECT_EQ(forge(500), 10) << "half is kept for retransmissions";
}

TEST_F(Challenges, SpareAClientThatHasLatelyProvedItself) {
    start(connections_rule("key = []\nlimit = 100\nwindow = '1h'"));
    ASSERT_EQ(open(), Opening::at_once);
    forge(200);
    for (int each = 0; each < 50; each++)
        ASSERT_EQ(open(), Opening::at_once);
    EXPECT_LE(forge(500, "192.0.2.1"), 32);
    EXPECT_EQ(open(), Opening::challenged);
    gateway.wait(2h);
    forge(200);
    EXPECT_EQ(open(), Opening::challenged);
}

TEST_F(Challenges, KeepAForgerFromSpendingPenalisingOrBanning) {
    start(connections_rule("limit = 5\npenalty = '10m'\nban_after = 2\nban_for = '1h'"));
    EXPECT_EQ(forge(300, "192.0.2.1"), 5);
    for (int each = 0; each < 5; each++)
        EXPECT_EQ(open(), Opening::challenged);
    EXPECT_EQ(forge(300, "192.0.2.1"), 0);
    EXPECT_EQ(forge(300, "192.0.2.1", true), 300) << "its host resets their challenges";
    EXPECT_EQ(gateway.counts().counters.limited, 0);

    gateway.wait(1min);
    for (int each = 0; each < 5; each++)
        EXPECT_NE(open(), Opening::refused);

    EXPECT_EQ(open(), Opening::refused);
    gateway.wait(1min);
    EXPECT_EQ(gateway.counts().top.at(0).penalty_left, 9min);
    EXPECT_EQ(open(), Opening::refused);
    EXPECT_TRUE(read_overrides(gateway.sandbox().engine()).empty());
    EXPECT_EQ(open(), Opening::refused);
    EXPECT_EQ(read_overrides(gateway.sandbox().engine()).size(), 1);
}

TEST_F(Challenges, AreNotSentToARealClientWithinOrOverItsLimit) {
    for (const char* algorithm : {"algorithm = 'fixed'", "algorithm = 'bucket'"}) {
        start(connections_rule(std::string("limit = 5\n") + algorithm));
        for (int round = 0; round < 3; round++) {
            for (int each = 0; each < 9; each++)
                EXPECT_EQ(open(), each < 5 ? Opening::at_once : Opening::refused);
            gateway.wait(1min);
        }
    }
    EXPECT_EQ(gateway.outcome(weir_outcome_challenged), 0);
    EXPECT_EQ(gateway.counts().counters.passed, 30);
    EXPECT_EQ(gateway.counts().counters.limited, 24);
}

TEST_F(Challenges, GiveNothingToAClientThatHoldsItsHandshakesBack) {
    start(connections_rule("limit = 3"));
    std::vector<Connection> held;
    for (int each = 0; each < 3; each++)
        ASSERT_EQ(gateway.send(held.emplace_back(gateway).packet(syn)), passed);
    for (int each = 0; each < 3; each++)
        ASSERT_EQ(open(), Opening::challenged);
    for (Connection& each : held)
        EXPECT_EQ(complete(each), dropped);
    gateway.wait(1min);
    EXPECT_EQ(held[0].say(get), Outcome::reached_server);
    EXPECT_EQ(gateway.counts().counters.passed, 4);
}

TEST_F(Challenges, DropAnAckThatWouldOpenTheServersCookieElsewhere) {
    start(connections_rule("limit = 3"));
    Connection connection(gateway);
    ASSERT_EQ(gateway.send(connection.packet(syn)), passed);
    connection.client_next++;
    connection.reply("", syn | ack);
    connection.client_next += 500;
    connection.server_next += 501;
    EXPECT_EQ(gateway.send(connection.packet(ack)), dropped);
    EXPECT_EQ(gateway.outcome(weir_outcome_evasive), 1);
}

TEST_F(Challenges, LimitAClientWhoseRepliesAloneGoUnseen) {
    start(connections_rule("limit = 5"));
    for (const int expected : {5, 5}) {
        int opened = 0;
        for (int each = 0; each < 20; each++) {
            Connection connection(gateway);
            std::uint32_t verdict = gateway.send(connection.packet(syn));
            if (verdict == sent_back) {
                answer_challenge(connection);

                verdict = gateway.send(connection.packet(syn));
            }
            connection.client_next++;
            opened += verdict == passed && gateway.pass_of(2, connection.packet(ack)) == 2 ? 1 : 0;
        }
        EXPECT_EQ(opened, expected);
        gateway.wait(1min);
    }
    EXPECT_EQ(gateway.counts().counters.passed, 10);
}

TEST_F(Challenges, LeaveAClientAloneWhenForgedSynsInItsNameDrawNoReply) {
    start(connections_rule("limit = 5\npenalty = '1h'\nban_after = 1\nban_for = '1h'"));
    for (int each = 0; each < 50; each++) {
        Connection forged(gateway);
        if (gateway.send(forged.packet(syn)) == sent_back) {
            answer_challenge(forged);
            gateway.send(forged.packet(syn));
        }
        forged.client_next++;
        EXPECT_EQ(gateway.send(forged.packet(ack)), each < 5 ? passed : dropped);
        gateway.wait(20ms);
    }
    for (int each = 0; each < 5; each++)
        EXPECT_NE(open(), Opening::refused);
}

TEST_F(Challenges, CountAConnectionOnceBesideARequestsRule) {
    start(connections_rule("limit = 2") + web_rule("name = 'requests'\nlimit = 99"));
    Connection connection = connect(gateway);
    for (int each = 0; each < 3; each++)
        EXPECT_EQ(connection.ask(), Outcome::reached_server);
    EXPECT_EQ(gateway.counts(0).counters.passed, 1);
    EXPECT_EQ(gateway.counts(1).counters.passed, 3);
}

TEST_F(Challenges, AreAnsweredOnlyByTheirOwnNumberAndInTime) {
    start(connections_rule("limit = 1"));
    forge(1, "192.0.2.1");
    const Connection connection(gateway);
    ASSERT_EQ(gateway.send(connection.packet(syn)), sent_back);
    const Packet challenge = connection.output();
    EXPECT_EQ(challenge.flags, ack);
    EXPECT_EQ(gateway.output().size(), 14 + 20 + 20);
    Packet reset = connection.packet(rst);
    for (const std::uint32_t error : {1U, 256U, 1U << 30}) {
        reset.seq = challenge.acked + error;
        EXPECT_EQ(gateway.send(reset), passed);
    }
    Packet other = Connection(gateway).packet(rst);
    other.seq = reset.seq = challenge.acked;
    EXPECT_EQ(gateway.send(other), passed);
    gateway.wait(8s);
    EXPECT_EQ(gateway.send(reset), dropped);
    gateway.wait(10s);
    EXPECT_EQ(gateway.send(reset), passed);
    EXPECT_EQ(gateway.outcome(weir_outcome_proved), 1);
}

TEST_F(Challenges, LetOnlyTheirOwnSynThroughOnceAndEarnNoCredit) {
    start(connections_rule("key = []\nlimit = 9"));
    forge(20);
    const Connection connection(gateway);
    ASSERT_EQ(gateway.send(connection.packet(syn)), sent_back);
    ASSERT_EQ(answer_challenge(connection), dropped);
    Packet other = connection.packet(syn);
    other.seq++;
    EXPECT_EQ(gateway.send(other), sent_back);
    EXPECT_EQ(gateway.send(connection.packet(syn)), passed);
    EXPECT_EQ(gateway.send(Connection(gateway).packet(syn)), sent_back);
    EXPECT_EQ(gateway.counts().counters.passed, 0);
}

TEST_F(Challenges, LeaveARejectingRulesPenaltyToItsOwnHandshake) {
    start(connections_rule("limit = 1\naction = 'reject'\npenalty = '1h'"));
    ASSERT_EQ(open(), Opening::at_once);
    EXPECT_EQ(forge(50, "192.0.2.1"), 0);
    EXPECT_EQ(gateway.counts().top.at(0).penalty_left, 0s);
    EXPECT_EQ(connect(gateway).say(get), Outcome::answered);
    EXPECT_EQ(gateway.counts().top.at(0).penalty_left, 1h);
    EXPECT_EQ(gateway.counts().counters.limited, 1);
}

TEST_F(Challenges, GoToNoGroupOfHosts) {
    start(connections_rule("key = []\nlimit = 1"));
    forge(1);
    for (const char* group : {"224.0.0.1", "255.255.255.255", "0.0.0.0", "ff02::1", "::"}) {
        const char* host =
            std::string(group).find(':') == std::string::npos ? "192.0.2.1" : "2001:db8::1";
        EXPECT_EQ(gateway.send(Connection(gateway, {.source = group}).packet(syn)), dropped)
            << group;
        EXPECT_EQ(
            gateway.send(Connection(gateway, {.source = host, .destination = group}).packet(syn)),
            dropped)
            << group;
    }
    for (const std::size_t link_address : {0U, 6U}) {
        Bytes frame = frame_of(Connection(gateway).packet(syn));
        frame.at(link_address) |= 1;
        EXPECT_EQ(gateway.send(frame), dropped);
    }
}

TEST_F(Challenges, GiveWayToASynThatComesAgainWithinHalfTheLimit) {
    start(connections_rule("key = []\nlimit = 10"));
    forge(20);
    std::vector<Packet> syns;
    for (int each = 0; each < 8; each++) {
        syns.push_back(Connection(gateway).packet(syn));
        EXPECT_EQ(gateway.pass_of(3, syns.back()), 0);
    }
    gateway.wait(1s);
    int reached = 0;
    for (const Packet& each : syns)
        reached += gateway.pass_of(1, each);
    EXPECT_EQ(reached, 5);
}

TEST_F(Challenges, EndWhenTheSynsAreWithinTheLimitAgain) {
    for (const char* kind :
         {"name = 'a'", "name = 'b'\nalgorithm = 'bucket'", "name = 'c'\nkey = []"}) {
        start(connections_rule(std::string("limit = 10\nwindow = 1\n") + kind));
        forge(11, "192.0.2.1");
        std::vector<int> reached;
        for (int second = 0; second < 13; second++) {
            gateway.wait(1s);
            reached.push_back(forge(8, "192.0.2.1"));
        }
        EXPECT_EQ(reached.front(), 5) << kind;
        EXPECT_EQ(reached.back(), 8) << kind;
    }
}

TEST_F(Challenges, ThatAreAnsweredEvictNoHandshakeOfTheSamePorts) {
    start(connections_rule("limit = 3"));
    forge(9, "192.0.2.1");
    Connection connection(gateway);
    std::vector<Packet> resets;
    for (int each = 0; each < 5; each++) {
        connection.client_next++;
        ASSERT_EQ(gateway.send(connection.packet(syn)), sent_back);
        resets.push_back(connection.packet(rst));
        resets.back().seq = connection.output().acked;
    }
    gateway.send(resets.back());
    ASSERT_EQ(gateway.send(connection.packet(syn)), passed);
    connection.client_next++;
    connection.reply("", syn | ack);
    connection.server_next++;
    gateway.wait(200ms);
    for (const Packet& reset : resets)
        gateway.send(reset);
    EXPECT_EQ(gateway.send(connection.packet(ack)), passed);
    EXPECT_EQ(gateway.counts().counters.passed, 1);
}

TEST_F(Challenges, LetNoDataThroughInTheSynThatFollows) {
    start(connections_rule("limit = 3"));
    ASSERT_EQ(gateway.send(Connection(gateway).packet(syn, "hello")), passed);
    EXPECT_EQ(read_tcp_frame(gateway.output()).payload, "hello");
    forge(9, "192.0.2.1");
    const Connection connection(gateway);
    ASSERT_EQ(gateway.send(connection.packet(syn)), sent_back);
    answer_challenge(connection);
    for (int tries = 0; tries < 2; tries++) {
        ASSERT_EQ(gateway.send(connection.packet(syn, "hello")), passed);
        EXPECT_EQ(connection.output().payload, "");
    }
}

TEST_F(Challenges, AreNotForRulesThatObserve) {
    start(connections_rule("limit = 2\naction = 'observe'"));
    EXPECT_EQ(forge(50, "192.0.2.1"), 50);
    for (int each = 0; each < 3; each++)
        EXPECT_EQ(open(), Opening::at_once);
    EXPECT_EQ(gateway.counts().counters.would_limit, 1);
}

TEST_F(Challenges, ShowAsAFloodWhileThereAreMany) {
    start(connections_rule("key = []\nlimit = 1\nwindow = '1h'"));
    const auto flood = [&] { return gateway.sandbox().counts(0).flood; };
    forge(50);
    EXPECT_FALSE(flood());
    for (int second = 0; second < 30; second++) {
        forge(100 * static_cast<int>(std::thread::hardware_concurrency()));
        gateway.wait(1s);
    }
    EXPECT_FALSE(flood().value().ended_ago);
    gateway.wait(20s);
    EXPECT_LT(std::chrono::abs(flood().value().began_ago - 50s), 2s);
    EXPECT_LT(std::chrono::abs(flood().value().ended_ago.value() - 21s), 2s);
}

TEST_F(Challenges, AFloodedNameLeavesOthersTheirAnswer) {
    start(web_rule("limit = 1"));
    for (const char* source : {"192.0.2.1", "192.0.2.2"})
        connect(gateway, {.source = source}).ask();
    forge(2000, "192.0.2.2");
    for (int each = 0; each < 100; each++)
        ASSERT_EQ(connect(gateway).say(get), Outcome::answered);
}

TEST_F(Challenges, AcknowledgeANumberBehindTheSyns) {
    start(connections_rule("limit = 1"));
    forge(1, "192.0.2.1");
    for (std::uint32_t seq = 1; seq < 0xf000'0000; seq += 0x0765'4321) {
        const Connection connection(gateway, {.seq = seq});
        ASSERT_EQ(gateway.send(connection.packet(syn)), sent_back);
        EXPECT_LT(static_cast<std::int32_t>(connection.output().acked - seq), 0) << seq;
        EXPECT_EQ(answer_challenge(connection), dropped);
    }
}

TEST_F(Challenges, LetASynThroughThatComesAgainFromAnotherPort) {
    start(connections_rule("key = []\nlimit = 10"));
    forge(100);
    EXPECT_EQ(gateway.send(Connection(gateway, {.seq = 7}).packet(syn)), sent_back);
    gateway.wait(1s);
    EXPECT_EQ(gateway.send(Connection(gateway, {.seq = 8}).packet(syn)), sent_back);
    EXPECT_EQ(gateway.send(Connection(gateway, {.seq = 7}).packet(syn)), passed);
}

} // namespace
} // namespace weir::test
