#include "runtime/cpu/CpuFeatures.h"

#include "runtime/CpuFeatureNames.h"

#include <algorithm>

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace tenon::runtime {

#if defined(__x86_64__)

static bool hasBit(const X86Feature &feature) {
  unsigned registers[4] = {};
  __get_cpuid_count(feature.leaf, feature.subleaf, &registers[0], &registers[1], &registers[2],
                    &registers[3]);
  return registers[feature.reg] >> feature.bit & 1;
}

static unsigned savedState() {
  if (!hasBit({"osxsave", 1, 0, 2, 27}))
    return 0;
  unsigned low, high;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

static std::vector<std::string_view> detectFeatures() {
  std::vector<std::string_view> names;
  unsigned saved = savedState();
  for (const X86Feature &feature : x86Features)
    if ((saved & feature.state) == feature.state && hasBit(feature))
      names.push_back(feature.name);
  return names;
}

#else

static std::vector<std::string_view> detectFeatures() {
  std::vector<std::string_view> names;
  for (const ArmFeature &feature : armFeatures)
    if (getauxval(feature.word == 1 ? AT_HWCAP : AT_HWCAP2) >> feature.bit & 1)
      names.push_back(feature.name);
  return names;
}

#endif

const std::vector<std::string_view> &hostFeatures() {
  static const std::vector<std::string_view> features = detectFeatures();
  return features;
}

std::vector<std::string> missingFeatures(const std::vector<std::string> &needed) {
  std::vector<std::string> missing;
  for (const std::string &name : needed)
    if (std::ranges::find(hostFeatures(), name) == hostFeatures().end())
      missing.push_back(name);
  return missing;
}

} // namespace tenon::runtime
