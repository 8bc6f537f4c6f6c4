// Requests that are malformed, long or cut count once, and only under rules that they may meet.
#include <gtest/gtest.h>

#include "support/connection.h"
#include "support/requests.h"
#include "weir/report.h"

namespace weir::test {
namespace {

using Texts = std::vector<std::string>;
using Counted = std::pair<std::uint64_t, std::uint64_t>;

const std::string bad_request = "HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n";
const std::string login_and_all = web_rule("limit = 99\nmethods = 'POST'\npaths = '/login'") +
                                  web_rule("name = 'all'\nlimit = 99");

std::string times(std::size_t count, const std::string& text) {
    std::string all;
    while (count-- > 0)
        all += text;
    return all;
}

std::string in_short(const std::string& text) {
    return text.size() < 60 ? text : text.substr(0, 25) + "..." + text.substr(text.size() - 25);
}

Counted counted(const Gateway& gateway) {
    return {gateway.counts(0).counters.passed, gateway.counts(1).counters.passed};
}

/// In segments, so that the head is kept between them.
bool is_counted_in_parts(Gateway& gateway, const std::string& target) {
    const std::uint64_t before = gateway.counts().counters.passed;
    Connection connection = connect_confirmed(gateway);
    const std::string text = request(target);
    for (std::size_t at = 0; at < text.size(); at += 1000)
        connection.say(text.substr(at, 1000));
    connection.reply(ok);
    return gateway.counts().counters.passed > before;
}

TEST(OddPaths, MeetWhatALenientServerWouldServe) {
    Gateway gateway(web_rule("limit = 999\npaths = ['/login']"));
    for (const std::string& target :
         Texts{"/img/100%.png", "/50%", "/%zz", "/50%up", "/../img", "/login%"})
        EXPECT_FALSE(is_counted(gateway, request(target))) << target;
    for (const std::string& target :
         Texts{"/../login", "/%/../login", "/a%00", "/%u006cogin", "/a/..;/b"})
        EXPECT_TRUE(is_counted(gateway, request(target))) << target;
}

TEST(LongPaths, AreMatchedLikeAnyOther) {
    Gateway gateway(web_rule("limit = 9999\npaths = ['/login', '/users/*/reset', '/api/*']\n"
                             "except_paths = ['/api/files/*', '/api/*/status']"));
    for (const std::size_t length : {1000U, 1020U, 1100U, 1270U, 5000U}) {
        const std::string name(length, 'x');
        const std::string deep = times(length / 2, "/a");
        for (const std::string& target :
             Texts{"/upload/" + name, "/upload" + deep, "/login" + name, "/users/" + name,
                   "/users/" + name + "/profile", "/api/files/" + name, "/api/files" + deep,
                   "/api/" + name + "/status", "/img/" + name + ";w=1/a%2Fb%5Cc.png",
                   "/img/" + times(length / 4, "a%2F"), "/login/" + name, "/" + name + "/login"})
            EXPECT_FALSE(is_counted_in_parts(gateway, target)) << length << in_short(target);
        for (const std::string& target : Texts{
                 "/api/" + name, "/api" + deep, "/users/" + name + "/reset", "/login;" + name,
                 "/;" + name + "/login", "/" + name + "/../login", "/" + name + "/index.php/login",
                 deep + "/index.php/login", deep + times(length / 2, "/..") + "/login",
                 "/login" + times(length, "%20"), "/" + times(length, "\\") + "login",
                 times(length / 2, "/;") + "/users/bob/reset",
                 times(length / 10, "/index.php") + "/login", "/api/" + name + "/status/x",
                 "/users/" + times(length / 4, "a%2F") + "/reset",
                 "/api/files" + deep + times(length / 2 + 1, "/..") + "/x"})
            EXPECT_TRUE(is_counted_in_parts(gateway, target)) << length << in_short(target);
    }
}

TEST(LongPaths, HaveAKeyEach) {
    const Gateway gateway(reported + web_rule("ports = 443\nlimit = 1\nkey = ['path']"));
    const auto ask = [&](const std::string& target) {
        return gateway.report("192.0.2.1", request(target));
    };
    for (const std::string& start : {"/" + std::string(3000, 'x'), times(1500, "/a")}) {
        EXPECT_EQ(ask(start + "1"), 0);
        EXPECT_EQ(ask(start + "2"), 0);
        EXPECT_EQ(ask(start + "1"), 503);
    }
    EXPECT_EQ(gateway.outcome(weir_outcome_key_ambiguous), 0);
}

TEST(MalformedLines, CountOnceHoweverTheyAreCut) {
    const std::vector<std::pair<std::string, std::uint64_t>> lines{
        {"GET/ HTTP/1.1", 0},
        {"GET /my file.png HTTP/1.1", 0},
        {"GET / \t HTTP/1.1", 0},
        {"OPTIONS", 0},
        {"GET /HTTP/1.1", 0},
        {"POST\t/login HTTP/1.1", 1},
        {" POST /login HTTP/1.1", 1},
        {"POST\t/login\tHTTP/1.1", 1},
        {"POST /a /../login HTTP/1.1", 1},
        {"POST /login \t HTTP/1.1", 1}};
    for (const auto& [line, logins] : lines)
        for (std::size_t cut = 0; cut < line.size(); cut++)
            for (const std::uint64_t earlier : {0U, 1U}) {
                Gateway gateway(login_and_all);
                Connection connection = connect_confirmed(gateway);
                if (earlier != 0)
                    connection.ask();
                if (cut > 0)
                    connection.say(line.substr(0, cut));
                connection.ask(line.substr(cut) + "\r\nHost: a.test\r\n\r\n", bad_request);
                gateway.send(connection.packet(ack));
                ASSERT_EQ(counted(gateway), Counted(logins, earlier + 1)) << line << " at " << cut;
            }
}

TEST(MalformedLines, MeetEveryHostIfTheyGoOn) {
    Gateway gateway(web_rule("limit = 99\nhosts = 'a.test'"));
    EXPECT_TRUE(is_counted(gateway, "POST /login \tHTTP/1.1\r\nHost: a.test\r\n\r\n"));
    EXPECT_FALSE(is_counted(gateway, "GET /login\r\n"));
}

TEST(MalformedLines, PayForNoRequestBehindThem) {
    Gateway gateway(login_and_all);
    connect(gateway).say("GET/\r\n" + login);
    EXPECT_EQ(counted(gateway), Counted(1, 2));
}

TEST(MalformedLines, ThatAreRefusedSpendNothing) {
    Gateway gateway(web_rule("limit = 1\nmethods = 'POST'") + web_rule("name = 'all'\nlimit = 9"));
    connect(gateway).ask(login);
    EXPECT_EQ(connect(gateway).say("POST\t/ HTTP/1.1\r\n\r\n"), Outcome::reset);
    EXPECT_EQ(counted(gateway), Counted(1, 1));
    EXPECT_EQ(gateway.counts().counters.limited, 1);
}

TEST(MalformedLines, OpenATunnelIfTheProxyAcceptsThem) {
    const std::string stray = "CONNECT a.test:443 x HTTP/1.1\r\n\r\n";
    Gateway gateway(web_rule("limit = 99"));
    Connection accepted = connect(gateway);
    accepted.ask(stray, "HTTP/1.1 200 OK\r\n\r\n");
    accepted.ask();
    EXPECT_EQ(gateway.counts().counters.passed, 1);
    Connection refused = connect(gateway);
    refused.ask(stray, bad_request);
    refused.ask();
    refused.ask();
    EXPECT_EQ(gateway.counts().counters.passed, 4);
}

TEST(LostHeads, MeetNoConditionAndChargeNoProxy) {
    for (const bool is_proxy : {false, true}) {
        Gateway gateway((is_proxy ? "trusted_proxies = ['192.0.2.1']\n" : "") + login_and_all);
        Connection connection = connect(gateway);
        connection.say("GET / HTTP/1.1\r\nX-Forwarded-For: 1.2.3.4\r\n");
        const auto heads = gateway.sandbox().engine()[maps::partial_heads];
        heads.erase(heads.keys().at(0));
        connection.ask("\r\n");
        EXPECT_EQ(counted(gateway), Counted(0, is_proxy ? 0 : 1));
    }
}

TEST(CutReports, MeetConditionsAsFarAsTheyWereRead) {
    const Gateway gateway(reported + web_rule("ports = 443\nlimit = 99\nmethods = 'POST'\n"
                                              "paths = '/login'\nhosts = 'a.test'"));
    const std::string filler(WEIR_MAX_REPORTED_HEAD, 'x');
    const auto counts = [&](const std::string& head) {
        const std::uint64_t before = gateway.counts().counters.passed;
        std::ignore = gateway.report("192.0.2.1", head);
        return gateway.counts().counters.passed > before;
    };
    EXPECT_FALSE(counts(request("/login", "Host: a.test\r\nX: " + filler)));
    EXPECT_FALSE(counts(request("/upload", "Host: a.test\r\nX: " + filler, "POST")));
    EXPECT_FALSE(counts(request("/login", "Host: b.test\r\nX: " + filler, "POST")));
    EXPECT_FALSE(counts(request("/upload?" + filler, "Host: a.test", "POST")));
    EXPECT_TRUE(counts(request("/login?" + filler, "Host: a.test", "POST")));
    EXPECT_TRUE(counts(request("/" + filler + "/../login", "Host: a.test", "POST")));
}

} // namespace
} // namespace weir::test
