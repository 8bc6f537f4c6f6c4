#include "fleet/heard_overrides.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

namespace weir::test {
namespace {

TEST(HeardOverrides, TakeFromRedisOnlyALaterWord) {
    HeardOverrides heard;
    EXPECT_TRUE(heard.hear_if_later("ban 192.0.2.1 50 1"));
    EXPECT_FALSE(heard.hear_if_later("ban 192.0.2.1 50 1"));
    heard.hear("clear 192.0.2.1 50 2");
    EXPECT_FALSE(heard.hear_if_later("ban 192.0.2.1 50 1"));
    EXPECT_TRUE(heard.hear_if_later("ban 192.0.2.1 50 3"));
    EXPECT_TRUE(heard.hear_if_later("nonsense")) << "so that it is reported";
}

TEST(HeardOverrides, KnowWhatRedisHasLost) {
    HeardOverrides heard;
    for (const char* text :
         {"ban 192.0.2.1 50 1", "ban 192.0.2.2 50 1", "ban 192.0.2.3 9 1", "clear 192.0.2.4 9 2"})
        heard.hear(text);
    EXPECT_EQ(heard.lost_from({"ban 192.0.2.1 50 1", "ban 192.0.2.4 50 1"}, 10),
              (std::vector<std::string>{"ban 192.0.2.2 50 1", "clear 192.0.2.4 9 2"}));
}

TEST(HeardOverrides, ForgetWhatRedisHasForgottenAndNoMore) {
    HeardOverrides heard;
    heard.hear("clear 192.0.2.1 3 1");
    for (int host = 0; host < 2000; host++)
        heard.hear(fmt::format("ban 2001:db8::{} 5 1", host));
    EXPECT_TRUE(heard.has_doubled());
    heard.keep_only({"clear 192.0.2.1 3 1", "ban 192.0.2.2 9 1", "nonsense"});
    EXPECT_FALSE(heard.has_doubled());
    EXPECT_FALSE(heard.hear_if_later("clear 192.0.2.1 3 1"));
    EXPECT_TRUE(heard.hear_if_later("ban 192.0.2.2 9 1"));
    EXPECT_TRUE(heard.hear_if_later("ban 2001:db8::1 5 1"));
}

} // namespace
} // namespace weir::test
