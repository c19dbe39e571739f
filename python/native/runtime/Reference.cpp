// The fixed workload that `tenon track record` times in turns with each case, to learn how fast
// the machine is at that moment. Histories hold its times: whoever changes the work must also
// change its name in tenon/track/reference.py.
#include "python/native/runtime/Bindings.h"
#include "runtime/cpu/Pool.h"
#include "runtime/timing/Measure.h"

#include <algorithm>

namespace tenon::python {

using namespace runtime;

namespace {

constexpr int size = 64; // M, N and K
constexpr int tileRows = 4, tileVectors = 2;
constexpr int lanes = 4;
constexpr intptr_t tasksPerThread = 8;

/// Explicit vectors leave the C++ compiler little to choose.
using Vector = float __attribute__((vector_size(lanes * sizeof(float))));

struct alignas(cacheSpacing) Matrix {
  Vector rows[size][size / lanes];
};

void multiplyTile(const Matrix &a, const Matrix &b, Matrix &c, int m, int n) {
  Vector accumulators[tileRows][tileVectors] = {};
  for (int k = 0; k < size; ++k)
    for (int row = 0; row < tileRows; ++row)
      for (int vector = 0; vector < tileVectors; ++vector)
        accumulators[row][vector] += a.rows[m + row][k / lanes] * b.rows[k][n + vector];
  for (int row = 0; row < tileRows; ++row)
    for (int vector = 0; vector < tileVectors; ++vector)
      c.rows[m + row][n + vector] = accumulators[row][vector];
}

/// Each task has the arithmetic of one small GEMM, and writes to the thread's own scratch.
int32_t runTasks(void *const *arguments, intptr_t begin, intptr_t end, void *scratch) {
  const auto &operand = *static_cast<const Matrix *>(arguments[0]);
  for (intptr_t task = begin; task < end; ++task)
    for (int m = 0; m < size; m += tileRows)
      for (int n = 0; n < size / lanes; n += tileVectors)
        multiplyTile(operand, operand, *static_cast<Matrix *>(scratch), m, n);
  return 0;
}

double timeReference(int threads, int64_t launches, double minTime) {
  Pool pool(threads);
  std::vector<Matrix> matrices(threads + 1); // zeros: a result for each thread, and the operand
  void *arguments[] = {&matrices.back()};
  Launch launch{runTasks, arguments, tasksPerThread * threads,
                reinterpret_cast<char *>(matrices.data()), sizeof(Matrix)};
  auto run = [&](int64_t repeats) {
    for (; repeats > 0; --repeats) {
      Pool::Session session(pool);
      for (int64_t count = 0; count < launches; ++count)
        session.launch(launch);
    }
  };
  Measurement measurement = measure(run, {.min_seconds = minTime, .min_samples = 1});
  return std::ranges::min(measurement.samples) / static_cast<double>(launches);
}

} // namespace

void bindReference(py::module_ &extension) {
  extension.def("time_reference", [](int threads, int64_t launches, double minTime) {
    double seconds = 0;
    withoutGil([&] { seconds = timeReference(threads, launches, minTime); });
    return seconds;
  });
}

} // namespace tenon::python
