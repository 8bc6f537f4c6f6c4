// Connections that are older than their rule, or that went on while their port had none.
#include <cstdint>
#include <string>

#include <gtest/gtest.h>

#include "support/connection.h"

namespace weir::test {
namespace {

const std::string two_requests = web_rule("limit = 2");
const std::string no_web_rule = udp_rule("limit = 1");
const std::string upload_head =
    "PUT / HTTP/1.1\r\nContent-Length: " + std::to_string(5 * login.size()) + "\r\n\r\n";

void expect_whole_budget(Connection& connection, const std::string& request = get) {
    for (const Outcome outcome :
         {Outcome::reached_server, Outcome::reached_server, Outcome::answered})
        EXPECT_EQ(connection.ask(request), outcome);
}

TEST(Joining, LetsOneTurnPassAndThenCountsExactly) {
    Gateway gateway("");
    Connection connection = connect(gateway);
    connection.ask();
    gateway.apply(two_requests);
    EXPECT_EQ(connection.ask(), Outcome::reached_server);
    expect_whole_budget(connection);
}

TEST(Joining, IsNotPutOffByASyn) {
    Gateway gateway(two_requests);
    Connection older(gateway);
    older.say(get);
    gateway.send(older.packet(syn));
    older.reply(ok);
    expect_whole_budget(older);
}

TEST(Joining, DoesNotTakeTheRestOfAPipelinedUploadForRequests) {
    Gateway gateway(login_rule);
    const std::string body = login + login + login;
    Connection older(gateway);
    older.say(get + "POST / HTTP/1.1\r\nCookie: a");
    older.reply(ok);
    Connection unaware = older;
    unaware.server_next -= static_cast<std::uint32_t>(ok.size());
    const std::string rest =
        "=b\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
    EXPECT_EQ(unaware.say(rest), Outcome::reached_server);
    older.client_next = unaware.client_next;
    older.reply(ok);
    for (const Outcome outcome :
         {Outcome::reached_server, Outcome::reached_server, Outcome::answered})
        EXPECT_EQ(older.ask(login), outcome);
}

TEST(Joining, IsPutOffByAClientThatAcknowledgesNothingOnlyTwice) {
    Gateway gateway(login_rule);
    Connection deaf(gateway);
    Connection server = deaf;
    int served = 0;
    for (; served < 20 && deaf.say(login) == Outcome::reached_server; served++) {
        server.client_next = deaf.client_next;
        server.reply(ok);
    }
    EXPECT_EQ(served, 1 + 2 + 2);
}

TEST(Joining, ChargesNoRuleThatTheRequestsDoNotMeet) {
    Gateway gateway("");
    std::vector<Connection> connections;
    connections.reserve(3);
    for (int each = 0; each < 3; each++)
        connections.push_back(connect(gateway));
    gateway.apply(web_rule("limit = 1\npaths = ['/login']") +
                  web_rule("name = 'b'\nlimit = 9\nkey = ['cookie:sid']"));
    const std::string rest = " HTTP/1.1\r\nCookie: sid=1\r\n\r\n";
    const std::string request = "GET /" + rest;
    connections[0].ask(request + request + request, ok + ok + ok);

    connections[1].ask(request);
    EXPECT_EQ(connections[1].say_at(9, request.substr(9)), Outcome::reached_server);
    EXPECT_EQ(connections[1].ask(request), Outcome::reached_server);

    connections[2].ask(request);
    connections[2].say("GET /?" + std::string(1400, 'q') + rest.substr(0, 4));
    EXPECT_EQ(connections[2].ask(rest.substr(4)), Outcome::reached_server);
    EXPECT_EQ(gateway.counts().counters.passed, 0);
    EXPECT_EQ(gateway.outcome(weir_outcome_key_missing), 0);
}

TEST(Joining, ChargesNothingForResponsesThatComeAgainAfterALapse) {
    Gateway gateway(two_requests);
    Connection connection = connect(gateway);
    gateway.apply(no_web_rule);
    connection.say(get + get);
    Connection server = connection;
    connection.reply(ok + ok);
    gateway.apply(two_requests);
    server.reply(ok + ok);
    gateway.send(connection.packet(ack));
    expect_whole_budget(connection);
}

TEST(Joining, ChargesNoLaterWindowForASlowResponse) {
    Gateway gateway(web_rule("limit = 2\nwindow = '1s'"));
    Connection older(gateway);
    older.say(get);
    gateway.wait(5s);
    older.reply(ok);
    expect_whole_budget(older);
}

TEST(Joining, APipelineChargesNothingForTheRequestsAhead) {
    Gateway gateway(login_rule);
    Connection older(gateway);
    older.say(get + get + get + get + get);
    older.reply(ok);
    older.say(get);
    older.reply(ok + ok + ok + ok + ok);
    expect_whole_budget(older, login);
}

TEST(Joining, StillFindsRequestsThatHideInALaterBody) {
    Gateway gateway(web_rule("limit = 9"));
    Connection older(gateway);
    older.ask();
    older.ask("GET / HTTP/1.1\r\nContent-Length: 64\r\n\r\n" + get + get, ok + ok + ok);
    gateway.send(older.packet(ack));
    EXPECT_EQ(gateway.counts().counters.passed, 3);
}

TEST(Joining, LetsNoMoreResponsesGoThanTheDeepestPipelineHolds) {
    Gateway gateway(web_rule("limit = 99"));
    Connection older(gateway);
    older.say(get);
    for (int each = 0; each < 255 + 7; each++)
        older.reply(ok);
    gateway.send(older.packet(ack));
    EXPECT_EQ(gateway.outcome(weir_outcome_charged_late), 7);
}

TEST(Joining, AfterAResponseToHeadDoesNotTakeTheNextRequestForPipelined) {
    Gateway gateway(two_requests);
    Connection older(gateway);
    older.ask("HEAD / HTTP/1.1\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n");
    expect_whole_budget(older);
}

TEST(Joining, DoesNotTakeAnUploadThatWasAnsweredEarlyForRequests) {
    Gateway gateway(login_rule);
    Connection older(gateway);
    older.ask(upload_head);
    EXPECT_EQ(older.say("\r\n\r\n{}" + (login + login + login + login + login).substr(6)),
              Outcome::reached_server);
    EXPECT_EQ(gateway.counts().counters.passed, 0);
}

TEST(Joining, OnTheTailOfAResponseDoesNotTakeAnAwaitedBodyForRequests) {
    Gateway gateway(login_rule);
    Connection older(gateway);
    older.ask(upload_head, "the end of a page, then HTTP/1.1 100 Continue\r\n\r\n");
    EXPECT_EQ(older.ask(login + login + login + login + login), Outcome::reached_server);
    expect_whole_budget(older, login);
}

TEST(Joining, WaitsForTheHoleInAPipelineToBeFilled) {
    Gateway gateway(login_rule);
    Connection older(gateway);
    older.say(get + get + get + get + get);
    for (std::int64_t turn = 1; turn <= 5; turn++) {
        older.reply(ok);
        older.say_at(turn * std::ssize(get), get);
    }
    older.say(get);
    older.client_next += static_cast<std::uint32_t>(5 * get.size());
    older.reply(ok + ok + ok + ok + ok + ok);
    older.ask();
    expect_whole_budget(older, login);
}

/// A connection on which a request went by while the port had no rule.
Connection after_lapse(Gateway& gateway) {
    Connection connection = connect(gateway);
    gateway.apply(no_web_rule);
    connection.ask();
    gateway.apply(login_rule);
    return connection;
}

TEST(Joining, AfterALapseRemembersWhatWaitsBehindAHole) {
    Gateway gateway(login_rule);
    Connection connection = after_lapse(gateway);
    connection.say(upload_head);
    connection.say_at(static_cast<std::int64_t>(4 * login.size()), login);
    connection.reply(ok);
    EXPECT_EQ(connection.say(login + login + login + login), Outcome::reached_server);
}

TEST(Joining, AfterALapseKnowsWhichResponsesTheClientHadAlready) {
    Gateway gateway(login_rule);
    Connection connection = after_lapse(gateway);
    connection.say(upload_head);
    connection.reply("");
    Connection unaware = connection;
    connection.reply(ok);
    EXPECT_EQ(unaware.say(login + login + login + login + login), Outcome::reached_server);
}

TEST(Joining, DoesNotResumeAHandshakeWhoseUploadBeganInALapse) {
    Gateway gateway(login_rule);
    Connection connection(gateway);
    gateway.send(connection.packet(syn));
    connection.client_next++;
    connection.reply("", syn | ack);
    connection.server_next++;
    gateway.apply(no_web_rule);
    connection.ask(upload_head, "HTTP/1.1 100 Continue\r\n\r\n");
    gateway.apply(login_rule);
    const std::string body = login + login + login + login + login;
    EXPECT_EQ(connection.say(body), Outcome::probed);
    connection.reply("");
    EXPECT_EQ(connection.ask(body), Outcome::reached_server);
    expect_whole_budget(connection, login);
}

} // namespace
} // namespace weir::test
