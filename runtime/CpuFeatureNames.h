// The CPU features that the runtime can detect, by LLVM's names. A module that lists any other is
// refused, so the compiler must enable no other beyond the architecture's baseline.
#pragma once

#include <string_view>

namespace tenon::runtime {

/// The bit `bit` of register `reg` (0 to 3 for eax, ebx, ecx, edx) after CPUID.
struct X86Feature {
  /// Registers that the operating system must also save, as bits of XCR0.
  enum State : unsigned { None = 0, Avx = 0x6, Avx512 = 0xe6 };

  std::string_view name;
  unsigned leaf, subleaf, reg, bit;
  State state = None;
};

inline constexpr X86Feature x86Features[] = {
    {"cx8", 1, 0, 3, 8},
    {"cmov", 1, 0, 3, 15},
    {"mmx", 1, 0, 3, 23},
    {"fxsr", 1, 0, 3, 24},
    {"sse", 1, 0, 3, 25},
    {"sse2", 1, 0, 3, 26},
    {"sse3", 1, 0, 2, 0},
    {"ssse3", 1, 0, 2, 9},
    {"cx16", 1, 0, 2, 13},
    {"sse4.1", 1, 0, 2, 19},
    {"sse4.2", 1, 0, 2, 20},
    {"crc32", 1, 0, 2, 20},
    {"movbe", 1, 0, 2, 22},
    {"popcnt", 1, 0, 2, 23},
    {"xsave", 1, 0, 2, 26},
    {"sahf", 0x80000001, 0, 2, 0},
    {"lzcnt", 0x80000001, 0, 2, 5},
    {"bmi", 7, 0, 1, 3},
    {"bmi2", 7, 0, 1, 8},
    {"fma", 1, 0, 2, 12, X86Feature::Avx},
    {"avx", 1, 0, 2, 28, X86Feature::Avx},
    {"f16c", 1, 0, 2, 29, X86Feature::Avx},
    {"avx2", 7, 0, 1, 5, X86Feature::Avx},
    {"avxvnni", 7, 1, 0, 4, X86Feature::Avx},
    {"avx512f", 7, 0, 1, 16, X86Feature::Avx512},
    {"avx512dq", 7, 0, 1, 17, X86Feature::Avx512},
    {"avx512cd", 7, 0, 1, 28, X86Feature::Avx512},
    {"avx512bw", 7, 0, 1, 30, X86Feature::Avx512},
    {"avx512vl", 7, 0, 1, 31, X86Feature::Avx512},
    {"avx512vbmi", 7, 0, 2, 1, X86Feature::Avx512},
    {"avx512vnni", 7, 0, 2, 11, X86Feature::Avx512},
    {"avx512bf16", 7, 1, 0, 5, X86Feature::Avx512},
    {"avx512fp16", 7, 0, 3, 23, X86Feature::Avx512},
};

/// The bit `bit` of Linux's AT_HWCAP (`word` 1) or AT_HWCAP2 (`word` 2).
struct ArmFeature {
  std::string_view name;
  unsigned word, bit;
};

inline constexpr ArmFeature armFeatures[] = {
    {"fp-armv8", 1, 0}, {"neon", 1, 1},  {"crc", 1, 7},      {"lse", 1, 8},  {"fullfp16", 1, 10},
    {"rdm", 1, 12},     {"rcpc", 1, 15}, {"dotprod", 1, 20}, {"sve", 1, 22}, {"fp16fml", 1, 23},
    {"sve2", 2, 1},     {"i8mm", 2, 13}, {"bf16", 2, 14},
};

} // namespace tenon::runtime
