#pragma once

#include <stdexcept>

namespace weir {

/// Bad flags or configuration. Thrown before anything has changed.
class UsageError : public std::runtime_error {
  public:
    using std::runtime_error::runtime_error;
};

class NotAttached : public std::runtime_error {
  public:
    using std::runtime_error::runtime_error;
};

} // namespace weir
