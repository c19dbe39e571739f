// Names the hardware that this process would measure on, for the records.
#pragma once

#include <string>
#include <string_view>

namespace tenon::autotune {

struct Identity {
  std::string name, driver;
};

Identity identifyCpu();

/// The device on which the runtime loads a module that is for the type "cpu" or "gpu", and for the
/// device `name` unless that is empty.
Identity identifyOpenClDevice(std::string_view type, std::string_view name);

} // namespace tenon::autotune
