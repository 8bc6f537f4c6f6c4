#pragma once

#include <random>
#include <string>
#include <vector>

namespace weir::test {

/// Seeded, so that a failure can be run again.
class Random {
  public:
    explicit Random(unsigned seed) : engine_(seed) {}

    std::size_t below(std::size_t bound) { return engine_() % bound; }
    bool one_in(std::size_t odds) { return below(odds) == 0; }
    std::string pick(const std::vector<std::string>& choices) {
        return choices[below(choices.size())];
    }

  private:
    std::mt19937_64 engine_;
};

} // namespace weir::test
