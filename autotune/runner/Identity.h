// Names the hardware that this process would measure on, for the records.
#pragma once

#include <string>
#include <string_view>

namespace tenon::autotune {

struct Identity {
  std::string name, driver;
};

Identity identifyCpu();

/// The device on which the runtime loads a module that prefers the type "cpu" or "gpu".
Identity identifyOpenClDevice(std::string_view preferredType);

} // namespace tenon::autotune
