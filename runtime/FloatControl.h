// The floating-point mode that kernels run in: round to nearest, trap nothing, and treat denormal
// numbers as zero, since some CPUs take a hundred times longer over them. This is C99, and is
// copied into the header of every static library.
#ifndef TENON_FLOAT_CONTROL_H
#define TENON_FLOAT_CONTROL_H

#include <stdint.h>

#if defined(__x86_64__)
// MXCSR: flush to zero, all exceptions masked, denormals are zero. Its low bits are status flags.
enum { TENON_FLOAT_MODE = 0x9fc0, TENON_FLOAT_FLAGS = 0x3f };
typedef uint32_t TenonFloatControl;
static inline TenonFloatControl tenon_float_read(void) { return __builtin_ia32_stmxcsr(); }
static inline void tenon_float_write(TenonFloatControl control) { __builtin_ia32_ldmxcsr(control); }
#else
// FPCR: flush to zero.
enum { TENON_FLOAT_MODE = 1 << 24, TENON_FLOAT_FLAGS = 0 };
typedef uint64_t TenonFloatControl;
static inline TenonFloatControl tenon_float_read(void) {
  TenonFloatControl control;
  __asm__ volatile("mrs %0, fpcr" : "=r"(control));
  return control;
}
static inline void tenon_float_write(TenonFloatControl control) {
  __asm__ volatile("msr fpcr, %0" : : "r"(control) : "memory");
}
#endif

static inline int tenon_float_differs(TenonFloatControl control) {
  return (control & ~(TenonFloatControl)TENON_FLOAT_FLAGS) != TENON_FLOAT_MODE;
}

/// Puts this thread in the kernels' mode, and gives what tenon_float_leave restores.
static inline TenonFloatControl tenon_float_enter(void) {
  TenonFloatControl saved = tenon_float_read();
  if (tenon_float_differs(saved))
    tenon_float_write(TENON_FLOAT_MODE | (saved & TENON_FLOAT_FLAGS));
  return saved;
}

static inline void tenon_float_leave(TenonFloatControl saved) {
  if (tenon_float_differs(saved))
    tenon_float_write(saved);
}

#endif
