#pragma once

#include <map>
#include <string>
#include <vector>

namespace weir {

/// The fleet's last word on each network. One that was heard before must not undo what the operator
/// did here while Redis was away.
class HeardOverrides {
  public:
    /// Returns whether it is new.
    bool hear(const std::string& text);

    [[nodiscard]] bool has_doubled() const;
    /// Forgets the networks of which Redis has nothing more to say.
    void keep_only(const std::vector<std::string>& stored);

  private:
    std::map<std::string, std::string> by_network_;
    std::size_t kept_ = 0;
};

} // namespace weir
