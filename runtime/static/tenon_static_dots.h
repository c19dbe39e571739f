// Tests for the integer dot products that __builtin_cpu_supports does not know in every compiler.
#ifndef TENON_STATIC_DOTS_1
#define TENON_STATIC_DOTS_1

#if defined(__x86_64__)
#include <cpuid.h>

static inline int tenon_static_has_avxvnni(void) {
  // In a virtual machine, CPUID takes longer than a small model's run.
  static int known = -1;
  int has = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (has < 0) {
    unsigned eax, ebx, ecx, edx;
    has = __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax >> 4 & 1);
    __atomic_store_n(&known, has, __ATOMIC_RELAXED);
  }
  return has;
}
#elif defined(__aarch64__)
#include <sys/auxv.h>

static inline int tenon_static_has_dotprod(void) { return getauxval(AT_HWCAP) >> 20 & 1; }
static inline int tenon_static_has_i8mm(void) { return getauxval(AT_HWCAP2) >> 13 & 1; }
#endif

#endif
