#include "autotune/runner/Caches.h"

#include "runtime/Error.h"
#include "runtime/system/Descriptor.h"

#include <cstdlib>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace tenon::autotune {
namespace {

constexpr size_t lineBytes = 64;

/// From sysfs, since sysconf gives a whole socket's last level, of which a core may reach a part.
size_t cacheBytes(int index, size_t fallback) {
  std::string kilobytes = runtime::readFile(
      runtime::concat("/sys/devices/system/cpu/cpu0/cache/index", index, "/size"));
  size_t bytes = std::strtoul(kilobytes.c_str(), nullptr, 10) << 10;
  return bytes > 0 ? bytes : fallback;
}

void readLines(std::span<const char> bytes) {
  const volatile char *data = bytes.data();
  for (size_t at = 0; at < bytes.size(); at += lineBytes)
    static_cast<void>(data[at]);
}

void flushLines(std::span<const char> bytes) {
#if defined(__x86_64__)
  static const bool hasClflushopt = [] {
    unsigned a = 0, b = 0, c = 0, d = 0;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & bit_CLFLUSHOPT);
  }();
  for (size_t at = 0; at < bytes.size(); at += lineBytes) {
    if (hasClflushopt)
      asm volatile("clflushopt %0" : : "m"(bytes[at]));
    else
      asm volatile("clflush %0" : : "m"(bytes[at]));
  }
  asm volatile("mfence" : : : "memory");
#else
  for (size_t at = 0; at < bytes.size(); at += lineBytes)
    asm volatile("dc civac, %0" : : "r"(&bytes[at]));
  asm volatile("dsb ish" : : : "memory");
#endif
}

std::span<const char> shareOf(std::span<const char> bytes, size_t part, size_t parts) {
  size_t begin = bytes.size() * part / parts;
  return bytes.subspan(begin, bytes.size() * (part + 1) / parts - begin);
}

} // namespace

Caches::Caches(int threads, size_t coldBytes) : threads_(threads) {
  size_t own = cacheBytes(2, 512 << 10), shared = cacheBytes(3, own);
  flushes_ = coldBytes > shared * 3 / 4;
  if (!flushes_ && coldBytes > own * threads_)
    sweepBytes_ = own * 3 / 2;
  evictionBuffer_.assign(sweepBytes_, 1);
}

void Caches::prepare(runtime::Pool::Session &session, std::span<const char> weights,
                     std::span<const char> inputs) {
  weights_ = weights;
  inputs_ = inputs;
  void *self = this;
  auto kernel = [](void *const *arguments, intptr_t begin, intptr_t end, void *) {
    for (intptr_t thread = begin; thread < end; ++thread)
      static_cast<const Caches *>(*arguments)->prepareShare(thread);
    return 0;
  };
  session.launch({kernel, &self, static_cast<intptr_t>(threads_), nullptr, 0});
}

void Caches::prepareShare(size_t thread) const {
  if (flushes_)
    flushLines(shareOf(weights_, thread, threads_));
  readLines(evictionBuffer_);
  readLines(shareOf(inputs_, thread, threads_));
}

} // namespace tenon::autotune
