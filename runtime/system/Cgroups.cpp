#include "runtime/system/Cgroups.h"

#include "runtime/system/Descriptor.h"

#include <algorithm>
#include <climits>
#include <cstdlib>

namespace tenon::runtime {

/// Takes the text up to the next `separator` off `rest`.
static std::string_view takeField(std::string_view &rest, char separator) {
  std::string_view field = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(field.size() + 1, rest.size()));
  return field;
}

// These two give 0 where there is no limit.

static size_t quotaIn(const std::string &folder) {
  std::string text = readFile(folder + "/cpu.max");
  if (text.empty())
    text = readFile(folder + "/cpu.cfs_quota_us") + " " + readFile(folder + "/cpu.cfs_period_us");
  char *rest;
  long long quota = strtoll(text.c_str(), &rest, 10);
  long long period = strtoll(rest, nullptr, 10);
  return quota > 0 && period > 0 ? std::clamp<long long>(quota / period, 1, INT_MAX) : 0;
}

static size_t memoryIn(const std::string &folder) {
  std::string text = readFile(folder + "/memory.max") + readFile(folder + "/memory.limit_in_bytes");
  return strtoull(text.c_str(), nullptr, 10);
}

static std::optional<size_t> tightestLimit(std::string_view membership, const std::string &root,
                                           const std::string &controller,
                                           size_t (*limitIn)(const std::string &folder)) {
  std::optional<size_t> tightest;
  while (!membership.empty()) {
    std::string_view path = takeField(membership, '\n');
    takeField(path, ':');
    std::string controllers(takeField(path, ':'));
    bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find("," + controller + ",") == std::string::npos)
      continue;
    std::string folder = root;
    if (!unified)
      folder.append("/").append(controller);
    do {
      folder.append("/").append(takeField(path, '/'));
      if (size_t limit = limitIn(folder))
        tightest = std::min(limit, tightest.value_or(limit));
    } while (!path.empty());
  }
  return tightest;
}

std::optional<int> cgroupQuota(std::string_view membership, const std::string &root) {
  return tightestLimit(membership, root, "cpu", quotaIn);
}

std::optional<size_t> cgroupMemory(std::string_view membership, const std::string &root) {
  return tightestLimit(membership, root, "memory", memoryIn);
}

} // namespace tenon::runtime
