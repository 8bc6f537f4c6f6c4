// Plays whole HTTP exchanges to the shipped programs by BPF_PROG_TEST_RUN, back to back, and prints
// the nanoseconds of BPF time that one takes.
#include <bpf/bpf.h>
#include <fmt/format.h>

#include "support/connection.h"

namespace weir::test {
namespace {

constexpr int exchanges = 20'000;

const std::string not_found =
    "HTTP/1.1 404 Not Found\r\nServer: nginx\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\n"
    "Content-Type: text/html\r\nContent-Length: 2\r\nConnection: keep-alive\r\n\r\nno";

void require(bool holds) {
    if (!holds)
        throw std::runtime_error("an exchange did not end as expected");
}

std::uint64_t bpf_time_ns(const Gateway& gateway) {
    const Engine& engine = gateway.sandbox().engine();
    return program_info(engine.program("weir_xdp")).run_time_ns +
           program_info(engine.program("weir_replay")).run_time_ns;
}

/// A new connection, its request, the answer, and the close.
void be_rejected(Gateway& gateway, const std::string& request) {
    Connection connection =
        connect(gateway, {.tcp_options = {1, 1, 8, 10, 0, 0, 0, 1, 0, 0, 0, 2}});
    require(connection.say(request) == Fate::answered);
    connection.client_next += static_cast<std::uint32_t>(request.size());
    connection.server_next += static_cast<std::uint32_t>(connection.output().payload.size()) + 1;
    gateway.send(connection.packet(ack));
    require(gateway.send(connection.packet(fin | ack)) == sent_back);
}

double measure(const std::string& rules, const std::string& request, bool is_rejected) {
    Gateway gateway(rules, settings_for(Config().capacity), Gateway::Clock::real);
    Connection kept = connect(gateway, {.source_port = 999});
    kept.ask(request, not_found);
    const Descriptor timing(bpf_enable_stats(BPF_STATS_RUN_TIME), "time BPF programs");
    for (int each = 0; each < exchanges; each++) {
        if (is_rejected) {
            be_rejected(gateway, request);
        } else {
            require(kept.say(request) == Fate::reached_server);
            kept.reply(not_found);
        }
    }
    const weir_rule_tally tally = gateway.counts().tally;
    require(tally.passed + tally.limited == exchanges + 1);
    return static_cast<double>(bpf_time_ns(gateway)) / exchanges;
}

} // namespace
} // namespace weir::test

int main(int argc, char** argv) {
    try {
        if (argc != 4)
            throw std::runtime_error("usage: bench_requests RULES REQUEST passed|rejected");
        fmt::print("{}\n",
                   weir::test::measure(argv[1], argv[2], argv[3] == std::string("rejected")));
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        return 1;
    }
}
