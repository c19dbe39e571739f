#include "schedules/emit/MicroKernel.h"

#include "ir/support/Invariant.h"
#include "schedules/emit/DotProduct.h"
#include "schedules/emit/VectorMath.h"
#include "schedules/model/Estimate.h"

namespace tenon {
namespace {

constexpr int64_t mostPartials = 4;

/// The largest of some limits on a loop's speed, and more where two are close, since those get in
/// each other's way. This is their p-norm.
double softMaximum(ArrayRef<double> limits) {
  constexpr double p = 8;
  double sum = 0;
  for (double limit : limits)
    sum += std::pow(limit, p);
  return std::pow(sum, 1 / p);
}

} // namespace

MultiplyAdd MultiplyAdd::of(Type element, const Target &target) {
  bool isFused = isa<mlir::FloatType>(element) && target.hasFma;
  int64_t registers = ceilDiv(bytesOf(element), sizeof(float));
  return {.operand = element,
          .accumulator = element,
          .emit = tenon::multiplyAdd,
          .lanes = target.lanes,
          .registers = registers,
          .temporaries = isFused ? 0 : 1,
          .cycles = real(registers) / (isFused ? target.machine.fmasPerCycle : 1),
          .latency = target.machine.fmaLatency,
          .registersOfB = registers};
}

MultiplyAdd MultiplyAdd::of(Dot dot, mlir::MLIRContext *context, const Target &target,
                            bool isUnsigned) {
  DotFormat format = formatOf(dot);
  DotCost cost = unwrap(costOf(dot, target, isUnsigned));
  return {.operand = valueTypeOf(dot, context),
          .accumulator = mlir::IntegerType::get(context, 32),
          .lanes = target.lanes,
          .registers = format.rows,
          .temporaries = cost.temporaries,
          .cycles = cost.cycles,
          .latency = cost.latency,
          .dot = dot,
          .rows = format.rows,
          .registersOfA = format.words,
          .registersOfB = format.words * format.rows};
}

MicroKernel MicroKernel::float32(mlir::MLIRContext *context, const Target &target, int64_t rows,
                                 int64_t vectors) {
  return {MultiplyAdd::of(mlir::Float32Type::get(context), target), rows, vectors};
}

Values MicroKernel::zeros(const Emitter &emitter) const {
  Type vector = emitter.vectorOf(multiplyAdd.accumulator, emitter.target.lanes * multiplyAdd.rows);
  return Values(partials * height() * vectors,
                Expr::integer(emitter.builder, emitter.location, vector, 0));
}

Values MicroKernel::step(const Emitter &emitter, Values accumulators, int64_t turn,
                         function_ref<Expr(int64_t)> a, function_ref<Expr(int64_t)> b) const {
  bool isDot = multiplyAdd.dot != Dot::None, holdsRows = height() < vectors;
  auto load = [&](function_ref<Expr(int64_t)> operand, int64_t position) {
    return isDot ? operand(position) : emitter.splat(operand(position), multiplyAdd.lanes);
  };
  auto add = [&](int64_t row, int64_t vector, Expr passing, Expr held) {
    Expr &accumulator = accumulators[(turn % partials * height() + row) * vectors + vector];
    if (isDot && holdsRows != multiplyAdd.isTransposed)
      std::swap(passing, held);
    accumulator = isDot ? addDot(emitter, multiplyAdd.dot, passing, held, accumulator)
                        : multiplyAdd.emit(passing, held, accumulator);
  };

  // The shorter side stays in registers while the longer one passes through.
  Values held;
  if (holdsRows) {
    for (int64_t row = 0; row < height(); ++row)
      held.push_back(load(a, row));
    for (int64_t vector = 0; vector < vectors; ++vector) {
      Expr passing = load(b, vector);
      for (int64_t row = 0; row < height(); ++row)
        add(row, vector, passing, held[row]);
    }
  } else {
    for (int64_t vector = 0; vector < vectors; ++vector)
      held.push_back(load(b, vector));
    for (int64_t row = 0; row < height(); ++row) {
      Expr passing = load(a, row);
      for (int64_t vector = 0; vector < vectors; ++vector)
        add(row, vector, passing, held[vector]);
    }
  }
  return accumulators;
}

RegisterTile MicroKernel::total(Values accumulators) const {
  // In pairs: each round adds the upper half of the partials to the lower.
  int64_t size = height() * vectors;
  for (int64_t left = partials; left > 1; left = ceilDiv(left, 2))
    for (int64_t i = 0; i < left / 2 * size; ++i)
      accumulators[i] = accumulators[i] + accumulators[i + ceilDiv(left, 2) * size];
  RegisterTile tile{rows, vectors, {}};
  for (int64_t row = 0; row < rows; ++row) {
    for (Expr sums : ArrayRef(accumulators).slice(row / multiplyAdd.rows * vectors, vectors))
      tile.accumulators.push_back(multiplyAdd.rows == 1 ? sums : rowOfPair(sums, row % 2));
  }
  return tile;
}

int64_t MicroKernel::registers(const Target &target) const {
  int64_t accumulators = height() * vectors * partials * multiplyAdd.registers;
  int64_t ofA = height() * multiplyAdd.registersOfA, ofB = vectors * multiplyAdd.registersOfB;
  if (target.machine.hoistsLoads)
    return accumulators + ofA + ofB;
  int64_t operands =
      height() < vectors ? ofA + multiplyAdd.registersOfB : ofB + multiplyAdd.registersOfA;
  return accumulators + operands + multiplyAdd.temporaries;
}

int64_t MicroKernel::mostRows(const Target &target) const {
  MicroKernel trial = *this;
  while (trial.rows > 1 && trial.registers(target) > target.registers)
    --trial.rows;
  return trial.rows;
}

double MicroKernel::loadsPerMultiplyAdd() const {
  return real(rows + vectors) / real(rows * vectors);
}

double MicroKernel::cyclesPerStep(const Target &target, double extraLoads) const {
  double arithmetic = real(height() * vectors) * multiplyAdd.cycles;
  double loads =
      real(rows * multiplyAdd.registersOfA + vectors * multiplyAdd.registersOfB) + extraLoads;
  double waiting = multiplyAdd.latency / real(partials);
  return softMaximum({arithmetic, loads / target.machine.loadsPerCycle, waiting});
}

int64_t MicroKernel::usefulPartials(const Target &target) const {
  double inFlight = target.machine.fmasPerCycle * multiplyAdd.latency;
  MicroKernel trial = *this;
  for (trial.partials = mostPartials; trial.partials > 1; trial.partials /= 2)
    if (real(height() * vectors * trial.partials * multiplyAdd.registers) <= inFlight &&
        trial.registers(target) <= target.registers)
      break;
  return trial.partials;
}

} // namespace tenon
