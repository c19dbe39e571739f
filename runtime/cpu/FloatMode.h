#pragma once

#include <cstdint>

namespace tenon::runtime {

/// While it lives, this thread rounds to nearest, traps nothing, and treats denormal numbers as
/// zero, since some CPUs take a hundred times longer over them.
class KernelFloatMode {
public:
  KernelFloatMode() : saved(read()) {
    if (differs())
      write(wanted | (saved & flags));
  }
  KernelFloatMode(const KernelFloatMode &) = delete;
  ~KernelFloatMode() {
    if (differs())
      write(saved);
  }

private:
#if defined(__x86_64__)
  using Word = uint32_t;
  static constexpr Word wanted = 0x9fc0; // MXCSR: flush to zero, all masks, denormals are zero
  static constexpr Word flags = 0x3f;
  static Word read() { return __builtin_ia32_stmxcsr(); }
  static void write(Word word) { __builtin_ia32_ldmxcsr(word); }
#else
  using Word = uint64_t;
  static constexpr Word wanted = 1 << 24; // FPCR: flush to zero
  static constexpr Word flags = 0;
  static Word read() {
    Word word;
    asm volatile("mrs %0, fpcr" : "=r"(word));
    return word;
  }
  static void write(Word word) { asm volatile("msr fpcr, %0" : : "r"(word) : "memory"); }
#endif

  bool differs() const { return (saved & ~flags) != wanted; }

  Word saved;
};

} // namespace tenon::runtime
