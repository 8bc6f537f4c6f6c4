// The entry program and the caches are short cuts. Under drawn rules and traffic, they change
// nothing.

#include <algorithm>
#include <cstring>

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sched.h>

#include "datapath/engine/control.h"
#include "datapath/engine/load.h"
#include "datapath/sys/descriptor.h"
#include "datapath/tables/overrides.h"
#include "support/gateway.h"
#include "support/random.h"

namespace weir::test {
namespace {

std::string draw_rules(Random& random) {
    std::string text = random.pick({"", "allow = ['192.0.2.3', '2001:db8::3']\n",
                                    "deny = ['192.0.3.0/24', '2001:db8:0:1::/64']\n"});
    for (std::size_t left = 1 + random.below(3); left > 0; left--) {
        const std::string count =
            random.pick({"packets", "packets", "bytes", "connections", "requests"});
        const bool is_tcp = count == "connections" || count == "requests" || random.one_in(3);
        text += rule(fmt::format(
            "name = 'r{}'\nprotocol = '{}'\ncount = '{}'\nlimit = {}\nports = {}\nwindow = "
            "'{}'\n{}\n{}\n{}",
            left, is_tcp ? "tcp" : "udp", count,
            (1 + random.below(9)) * (count == "bytes" ? 200 : 1), random.pick({"53", "[53, 54]"}),
            random.pick({"1s", "5s", "1m"}),
            random.pick({"", "", "ipv4_prefix = 24", "key = []", "ipv6_prefix = 128",
                         "sources = ['192.0.2.0/25', '2001:db8::/64']"}),
            random.pick({"", "", "penalty = '3s'", count == "bytes" ? "" : "algorithm = 'bucket'"}),
            random.pick(
                {"action = 'drop'", "action = 'drop'", "action = 'drop'", "action = 'observe'"})));
    }
    return text;
}

/// Enough sources to fill the drop cache's entries, and a few that send much.
Packet draw_packet(Random& random) {
    const std::size_t host = random.below(random.one_in(2) ? 5 : 250);
    const std::size_t network = random.below(random.one_in(2) ? 1 : 3);
    return {.source = random.one_in(2) ? fmt::format("192.0.{}.{}", 2 + network, host)
                      : random.one_in(20)
                          ? fmt::format("64:ff9b::192.0.2.{}", host)
                          : fmt::format("2001:db8:0:{:x}::{:x}", host * network, host),
            .protocol = random.one_in(2) ? tcp : udp,
            .source_port = static_cast<std::uint16_t>(1 + random.below(60'000)),
            .port = static_cast<std::uint16_t>(random.one_in(8) ? 54 + random.below(2) : 53),
            .seq = static_cast<std::uint32_t>(random.below(1U << 31)),
            .flags = random.one_in(2) ? syn : ack,
            .payload = std::string(random.below(2) * 50, 'x')};
}

Bytes spoiled(Bytes frame, Random& random) {
    if (random.one_in(2))
        frame.at(12 + random.below(std::min<std::size_t>(frame.size(), 70) - 12)) =
            static_cast<std::uint8_t>(random.below(256));
    else
        frame.resize(14 + random.below(frame.size()));
    return frame;
}

/// Now and then the time moves on, or a source is banned or exempted.
void disturb(Gateway& one, Gateway& other, Random& random) {
    const Duration pause = random.one_in(1500) ? std::chrono::milliseconds(random.below(4000))
                           : random.one_in(50) ? 3ms
                                               : 0ms;
    const Override change{parse_network(random.pick({"192.0.2.1", "2001:db8::2", "192.0.4.0/24"})),
                          random.one_in(2), 2s};
    const bool overrides = random.one_in(3000);
    for (Gateway* gateway : {&one, &other}) {
        if (pause != 0s)
            gateway->wait(pause);
        if (overrides)
            write_overrides(gateway->sandbox().engine(), {change});
    }
}

class OnOneCpu {
  public:
    OnOneCpu() {
        checked(sched_getaffinity(0, sizeof(before_), &before_), "read the CPUs");
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
        checked(sched_setaffinity(0, sizeof(one), &one), "stay on a CPU");
    }
    ~OnOneCpu() { sched_setaffinity(0, sizeof(before_), &before_); }

  private:
    cpu_set_t before_{};
};

class ShortCuts : public testing::TestWithParam<unsigned> {
  protected:
    Random random_{GetParam()};
    std::string rules_ = draw_rules(random_);
    OnOneCpu pinned_;
    // Their capacities differ, or one would be loaded for each test.
    Gateway first_{rules_, settings_for(20'001)};
    Gateway second_{rules_, settings_for(20'002)};
};

constexpr int drawn_packets = 8000;

TEST_P(ShortCuts, TheEntryProgramAndThePipelineAgreeOnEveryPacket) {
    for (int sent = 0; sent < drawn_packets; sent++) {
        disturb(first_, second_, random_);
        const Bytes sound = frame_of(draw_packet(random_));
        const Bytes frame = random_.one_in(5) ? spoiled(sound, random_) : sound;
        ASSERT_EQ(first_.send(frame), second_.sandbox().run(programs::pipeline, frame))
            << sent << "\n"
            << rules_;
        if (sent % 100 != 99)
            continue;
        const weir_counters one = read_counters(first_.sandbox().engine());
        const weir_counters other = read_counters(second_.sandbox().engine());
        ASSERT_EQ(std::memcmp(&one, &other, sizeof(one)), 0) << sent << "\n" << rules_;
    }
}

TEST_P(ShortCuts, TheCachesChangeNoVerdict) {
    for (int sent = 0; sent < drawn_packets; sent++) {
        disturb(first_, second_, random_);
        const Bytes frame = frame_of(draw_packet(random_));
        second_.sandbox().engine().flip_switches();
        ASSERT_EQ(first_.send(frame), second_.send(frame)) << sent << "\n" << rules_;
    }
}

INSTANTIATE_TEST_SUITE_P(Seeds, ShortCuts, testing::Range(1U, 11U));

TEST(DropCache, KeepsEachOfABotnetsCounts) {
    // A group's times wrap after 834 days.
    for (const auto& [algorithm, uptime] :
         {std::pair("fixed", 0h), std::pair("bucket", 0h), std::pair("fixed", 24h * 900),
          std::pair("fixed", 24h * 500)}) {
        Gateway gateway(
            udp_rule(fmt::format("limit = 1\nipv4_prefix = 31\nalgorithm = '{}'", algorithm)),
            100'000);
        gateway.wait(uptime);
        constexpr std::uint32_t sources = 1500;
        for (int round = 0; round < 8; round++) {
            for (std::uint32_t source = 0; source < sources; source++) {
                gateway.send({.source = nth_address(source * 2 + (round % 2 == 0 ? 0U : 1U))});
                gateway.send({.source = fmt::format("2001:db8:{:x}::{}", source, round % 2)});
            }
            gateway.wait(3s);
        }
        const RuleCounts counts = gateway.sandbox().counts(std::size_t{2} * sources).rules.at(0);
        EXPECT_EQ(counts.counters.limited, 2 * sources * 7);
        EXPECT_EQ(std::ranges::count(counts.top, 8, &KeyCount::count), 2 * sources) << algorithm;
    }
}

TEST(DropCache, SparesAnExemptHostAmongThoseThatItDrops) {
    Gateway gateway("allow = ['2001:db8:7::9']\n" + udp_rule("limit = 1"), 100'000);
    for (std::uint32_t source = 0; source < 3000; source++)
        gateway.pass_of(3,
                        {.source = fmt::format("2001:db8:{:x}::{:x}", source % 1000, 10 + source)});
    EXPECT_EQ(gateway.pass_of(3, {.source = "2001:db8:7::9"}), 3);
    EXPECT_EQ(gateway.pass_of(3, {.source = "2001:db8:7::8"}), 0);
}

} // namespace
} // namespace weir::test
