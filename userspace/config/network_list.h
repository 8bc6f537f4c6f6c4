#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "config/network.h"

namespace weir {

class TableReader;

/// Reads a list as its publishers write it: a network or a range on each line, with comments and
/// remarks. The result is in order, without repeats. Throws UsageError, which names the line.
std::vector<Network> parse_network_list(std::string_view text, const std::string& source);

constexpr std::string_view list_file_prefix = "file:";

/// What would come of a list's being empty.
enum class IfEmpty { denies_nobody, refuses_clients, matches_nothing };

/// Reads the lists of one configuration, and each file once.
class NetworkLists {
  public:
    /// Adds the networks under `key`, and those in each "file:PATH" there.
    void read(const TableReader& reader, std::string_view key, std::vector<Network>& networks,
              IfEmpty if_empty);
    /// Those with no entry and no comment, as a failed download leaves them.
    [[nodiscard]] const std::set<std::string>& blank_files() const { return blank_files_; }

  private:
    const std::vector<Network>& networks_in(const std::string& file);

    std::map<std::string, std::vector<Network>> files_;
    std::set<std::string> blank_files_;
    std::size_t total_ = 0;
};

} // namespace weir
