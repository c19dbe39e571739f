// What this CPU can run.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tenon::runtime {

#if defined(__x86_64__)
inline constexpr std::string_view hostArch = "x86_64";
#elif defined(__aarch64__)
inline constexpr std::string_view hostArch = "aarch64";
#else
#error "Tenon's runtime supports x86-64 and aarch64"
#endif

/// Those of CpuFeatureNames.h that the CPU has and the operating system allows.
const std::vector<std::string_view> &hostFeatures();

std::vector<std::string> missingFeatures(const std::vector<std::string> &needed);

} // namespace tenon::runtime
