// Keeps one core's FMA units as busy as they can be: independent chains, and no memory traffic.
#if defined(__AVX512F__)
enum { Lanes = 16, Chains = 24 };
#elif defined(__AVX__)
enum { Lanes = 8, Chains = 12 };
#else
enum { Lanes = 4, Chains = 24 };
#endif

typedef float Vector __attribute__((vector_size(Lanes * sizeof(float))));

volatile Vector factor, addend, sink;

/// Returns how many floating-point operations it did.
long multiplyAdd(long steps) {
  Vector scale = factor, shift = addend, sums[Chains];
  for (int chain = 0; chain < Chains; ++chain)
    sums[chain] = sink;
  for (long step = 0; step < steps; ++step) {
#pragma GCC unroll 24
    for (int chain = 0; chain < Chains; ++chain)
      sums[chain] = sums[chain] * scale + shift;
  }
  for (int chain = 0; chain < Chains; ++chain)
    sink = sums[chain];
  return steps * Chains * Lanes * 2;
}
