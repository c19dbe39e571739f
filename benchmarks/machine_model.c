// Loops that are each bound by one rate of ir/target/MachineModel.h. Every function runs `steps`
// rounds, and returns how many of the things that it counts it did.
#include <stdatomic.h>
#include <stdint.h>

#if defined(__AVX512F__)
enum { Lanes = 16 };
#elif defined(__AVX__)
enum { Lanes = 8 };
#else
enum { Lanes = 4 };
#endif
enum { Chains = 12, BufferVectors = 64 };

typedef float Vector __attribute__((vector_size(Lanes * sizeof(float))));

static volatile Vector factor, addend, sink;
static volatile Vector source[BufferVectors], destination[BufferVectors];

long vectorBytes(void) { return sizeof(Vector); }

/// Cycles: each operation waits for the last, and takes one on every core.
long countCycles(long steps) {
  uint64_t a = (uint64_t)steps, b = 1;
  for (long step = 0; step < steps; ++step) {
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      a += b;
      __asm__ volatile("" : "+r"(a));
      b ^= a;
      __asm__ volatile("" : "+r"(b));
    }
  }
  return steps * 16;
}

/// Multiply-adds, each of which waits for the last.
long chainFmas(long steps) {
  Vector scale = factor, shift = addend, sum = sink;
  for (long step = 0; step < steps; ++step) {
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i)
      sum = sum * scale + shift;
  }
  sink = sum;
  return steps * 8;
}

/// Loads of vectors from L1.
long loadVectors(long steps) {
  for (long step = 0; step < steps; ++step) {
#pragma GCC unroll 64
    for (int i = 0; i < BufferVectors; ++i)
      (void)source[i];
  }
  return steps * BufferVectors;
}

/// Vectors that are copied within L1.
long copyVectors(long steps) {
  for (long step = 0; step < steps; ++step)
    for (int i = 0; i < BufferVectors; ++i)
      destination[i] = source[i];
  return steps * BufferVectors;
}

/// Vectors of `data` that are read, with as many multiply-adds on each as a register tile does.
long multiplyThrough(long steps, const Vector *data, long vectors) {
  Vector shift = addend, sums[Chains];
  for (int chain = 0; chain < Chains; ++chain)
    sums[chain] = sink;
  for (long step = 0; step < steps; ++step) {
    for (long at = 0; at + 2 <= vectors; at += 2) {
#pragma GCC unroll 12
      for (int chain = 0; chain < Chains; ++chain)
        sums[chain] = sums[chain] * data[at + chain % 2] + shift;
    }
  }
  for (int chain = 0; chain < Chains; ++chain)
    sink = sums[chain];
  return steps * vectors;
}

static _Alignas(128) atomic_long turn;

/// Round trips between two threads that both call this, as `player` 0 and 1. Before each hand-over
/// the first writes `vectors` of `data`, and the second then reads them.
long handOver(long steps, long player, Vector *data, long vectors) {
  Vector value = factor;
  for (long step = 0; step < steps; ++step) {
    while (atomic_load_explicit(&turn, memory_order_acquire) != player) {
    }
    for (long at = 0; at < vectors; ++at) {
      if (player == 0)
        data[at] = value;
      else
        (void)((volatile Vector *)data)[at];
    }
    atomic_store_explicit(&turn, 1 - player, memory_order_release);
  }
  return steps;
}
