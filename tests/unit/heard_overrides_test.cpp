#include "fleet/heard_overrides.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

namespace weir::test {
namespace {

TEST(HeardOverrides, KnowOnlyTheLastWordOnANetwork) {
    HeardOverrides heard;
    EXPECT_TRUE(heard.hear("ban 192.0.2.1 5"));
    EXPECT_FALSE(heard.hear("ban 192.0.2.1 5"));
    EXPECT_TRUE(heard.hear("clear 192.0.2.1 3"));
    EXPECT_TRUE(heard.hear("ban 192.0.2.1 5"));
}

TEST(HeardOverrides, ForgetWhatRedisHasForgottenAndNoMore) {
    HeardOverrides heard;
    heard.hear("clear 192.0.2.1 3");
    for (int host = 0; host < 2000; host++)
        heard.hear(fmt::format("ban 2001:db8::{} 5", host));
    EXPECT_TRUE(heard.has_doubled());
    heard.keep_only({"clear 192.0.2.1 3", "ban 192.0.2.2 9", "nonsense"});
    EXPECT_FALSE(heard.has_doubled());
    EXPECT_FALSE(heard.hear("clear 192.0.2.1 3"));
    EXPECT_TRUE(heard.hear("ban 192.0.2.2 9"));
    EXPECT_TRUE(heard.hear("ban 2001:db8::1 5"));
}

} // namespace
} // namespace weir::test
