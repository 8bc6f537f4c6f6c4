#include "fleet/namesake.h"

#include <gtest/gtest.h>

namespace weir {
namespace {

using namespace std::chrono_literals;

TEST(Namesake, TakesThreeSignsCloseTogetherAndIsForgotten) {
    const Namesake::Clock::time_point start(1h);
    Namesake namesake;
    for (const auto after : {0s, 1s, 10s, 11s}) {
        namesake.note_sign(start + after);
        EXPECT_FALSE(namesake.is_there(start + after));
    }
    namesake.note_sign(start + 12s);
    EXPECT_TRUE(namesake.is_there(start + 16s));
    EXPECT_FALSE(namesake.is_there(start + 17s));
}

} // namespace
} // namespace weir
