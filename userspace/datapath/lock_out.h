#pragma once

#include "datapath/overrides.h"

namespace weir {

struct SshConnection {
    Network client;
    Endpoint server;
};

/// Both throw UsageError if the change could drop the connection.
void refuse_lock_out(const SshConnection& ssh, const Policy& before, const Policy& after,
                     const std::vector<Override>& overrides);
void refuse_lock_out(const SshConnection& ssh, const Policy& policy,
                     std::vector<Override> overrides, const Override& ban);

} // namespace weir
