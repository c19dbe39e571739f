// Loops that are bound by one thing each: the FMA units, or reading memory.
#if defined(__AVX512F__)
enum { Lanes = 16, Chains = 24 };
#elif defined(__AVX__)
enum { Lanes = 8, Chains = 12 };
#else
enum { Lanes = 4, Chains = 24 };
#endif

typedef float Vector __attribute__((vector_size(Lanes * sizeof(float))));

volatile Vector factor, addend, sink;

/// Independent chains, and no memory traffic. Returns how many floating-point operations it did.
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

/// Reads several streams at once, since one leaves the prefetchers idle. Returns the bytes read.
long readAll(const Vector *data, long bytes, long passes) {
  enum { Streams = 4, Width = 2 };
  long length = bytes / (long)sizeof(Vector) / (Streams * Width) * Width;
  Vector sums[Streams * Width] = {0};
  for (long pass = 0; pass < passes; ++pass) {
    for (long at = 0; at < length; at += Width) {
#pragma GCC unroll 8
      for (int chain = 0; chain < Streams * Width; ++chain)
        sums[chain] += data[chain / Width * length + at + chain % Width];
    }
  }
  for (int chain = 0; chain < Streams * Width; ++chain)
    sink = sums[chain];
  return passes * length * Streams * (long)sizeof(Vector);
}
