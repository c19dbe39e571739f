#include "tests/guards/GuardedRun.h"

#include "compiler/Steps.h"
#include "compiler/codegen/ByteRange.h"
#include "ir/Choices.h"
#include "ir/ControlFlow.h"
#include "ir/Quantization.h"
#include "ir/State.h"
#include "runtime/ModuleAbi.h"
#include "runtime/cpu/FloatMode.h"
#include "runtime/cpu/SharedObject.h"
#include "schedules/cpu/Algorithms.h"

#include <bit>
#include <deque>
#include <span>
#include <sys/mman.h>
#include <unistd.h>

namespace tenon::testing {
namespace {

constexpr char notANumber = '\xff';

enum class Side { Below, Above };

/// Bytes that touch a guard on one side.
class Guarded {
public:
  Guarded(size_t bytes, Side side) : usable_(llvm::alignTo(bytes, getpagesize())) {
    void *pages = mmap(nullptr, usable_ + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    start_ = static_cast<char *>(pages) + guard;
    allow(PROT_READ | PROT_WRITE);
    std::fill_n(start_, usable_, notANumber);
    data = side == Side::Below ? start_ : start_ + usable_ - bytes;
  }
  Guarded(const Guarded &) = delete;
  ~Guarded() { munmap(start_ - guard, usable_ + 2 * guard); }

  void allow(int access) const {
    if (usable_ > 0 && mprotect(start_, usable_, access) != 0)
      llvm::report_fatal_error("cannot protect a buffer");
  }

  char *data;

private:
  static constexpr size_t guard = 64 << 20;
  size_t usable_;
  char *start_;
};

struct StepBuffers {
  /// Only the generator knows how much of the variant's scratch is this kernel's.
  StepBuffers(Operation *op, const Target &target)
      : tensors(argumentsOf(op)), symbols(symbolsOf(op)), results(tensorsWrittenBy(op).size()) {
    mlir::OwningOpRef<mlir::ModuleOp> code = mlir::ModuleOp::create(op->getLoc());
    OpBuilder builder = OpBuilder::atBlockEnd(code->getBody());
    Kernel kernel(builder, op, target, "measured");
    generateKernel(kernel);
    scratchBytes = kernel.scratchBytes;
  }

  SmallVector<Value> tensors;
  SmallVector<Extent> symbols;
  size_t results;
  Extent scratchBytes;
};

int32_t runStep(const StepBuffers &step, TenonKernel kernel, void *const *arguments, intptr_t tasks,
                Side side) {
  if (tasks == 0)
    return 0;
  ArrayRef sizes(arguments + step.tensors.size(), step.symbols.size());
  auto valueOf = [&](Extent extent) {
    auto sizeOf = [&](Extent symbol) {
      return Extent(
          std::bit_cast<intptr_t>(sizes[llvm::find(step.symbols, symbol) - step.symbols.begin()]));
    };
    return extent.substituted(sizeOf).fixed();
  };

  size_t operands = step.tensors.size() - step.results;
  std::deque<Guarded> copies;
  std::vector<std::span<char>> homes;
  std::vector<void *> moved;
  for (auto [at, tensor] : llvm::enumerate(step.tensors)) {
    ByteRange range = valueOf(bytesOf(tensor)) == 0 ? ByteRange() : byteRangeOf(tensor);
    int64_t firstElement = valueOf(range.firstElement);
    homes.emplace_back(static_cast<char *>(arguments[at]) - firstElement, valueOf(range.bytes));
    Guarded &copy = copies.emplace_back(homes.back().size(), side);
    llvm::copy(homes.back(), copy.data);
    if (at < operands)
      copy.allow(PROT_READ);
    moved.push_back(copy.data + firstElement);
  }
  llvm::append_range(moved, sizes);

  int64_t scratchBytes = valueOf(step.scratchBytes);
  Guarded scratch(scratchBytes, side);
  int32_t failed = 0;
  for (intptr_t turn = 0; turn < tasks; ++turn) {
    intptr_t task = side == Side::Below ? turn : tasks - 1 - turn;
    std::fill_n(scratch.data, scratchBytes, notANumber);
    failed |= kernel(moved.data(), task, task + 1, scratch.data);
  }
  for (size_t at = operands; at < copies.size(); ++at)
    std::copy_n(copies[at].data, homes[at].size(), homes[at].data());
  return failed;
}

struct GuardingHost : TenonHost {
  GuardingHost(FuncOp function, const Target &target) {
    for (Operation *kernel : kernelsOf(function))
      steps.emplace_back(kernel, target);
    launch = [](TenonHost *host, int32_t step, TenonKernel kernel, void *const *arguments,
                intptr_t tasks) {
      auto &self = *static_cast<GuardingHost *>(host);
      return runStep(self.steps[step], kernel, arguments, tasks, self.side);
    };
  }

  std::vector<StepBuffers> steps;
  Side side = Side::Below;
};

struct GuardingMemory : TenonMemory {
  GuardingMemory(FuncOp function, const Contents &inputs, Side side)
      : TenonMemory{placeOutput, reserveArena, reserveScratch, nullptr, {}, update},
        function(function), inputs(&inputs), side(side), outputs(function.getNumResults()) {}

  std::span<char> allocate(size_t bytes) { return {buffers.emplace_back(bytes, side).data, bytes}; }

  static void *placeOutput(TenonMemory *memory, int32_t number, const int64_t *shape) {
    auto &self = *static_cast<GuardingMemory *>(memory);
    Value output = self.function.front().getTerminator()->getOperand(number);
    int64_t elements = llvm::product_of(ArrayRef(shape, rankOf(output)));
    return (self.outputs[number] = self.allocate(elements * bytesOf(elementOf(output)))).data();
  }

  /// The output starts with its input's bytes.
  static void *update(TenonMemory *memory, int32_t number, const int64_t *shape, int64_t, int64_t) {
    auto &self = *static_cast<GuardingMemory *>(memory);
    int64_t state = stateOfResult(self.function, number).value_or(0);
    const std::string &old = (*self.inputs)[stateArgumentOf(self.function, state).getArgNumber()];
    void *data = placeOutput(memory, number, shape);
    return std::memcpy(data, old.data(), std::min(old.size(), self.outputs[number].size()));
  }

  static void *reserveArena(TenonMemory *memory, int32_t number, int64_t bytes, int64_t kept) {
    auto &self = *static_cast<GuardingMemory *>(memory);
    auto moved = std::make_unique<Guarded>(bytes, self.side);
    if (kept > 0)
      std::copy_n(self.arenas.at(number)->data, kept, moved->data);
    return (self.arenas[number] = std::move(moved))->data;
  }

  /// Each step gets scratch of its own.
  static void *reserveScratch(TenonMemory *memory, int64_t) { return memory; }

  FuncOp function;
  const Contents *inputs;
  Side side;
  std::deque<Guarded> buffers;
  std::vector<std::span<char>> outputs;
  std::map<int32_t, std::unique_ptr<Guarded>> arenas;
};

} // namespace

Expected<Contents> runGuarded(FuncOp function, const Target &target, int descriptor,
                              const Contents &inputs, const Shapes &shapes) {
  auto file = runtime::ModuleFile::fromDescriptor(descriptor);
  const runtime::Variant &variant = file->manifest.variants.front();
  runtime::SharedObject code(*file);
  auto entry = reinterpret_cast<TenonEntry *>(code.find(variant.entry));

  GuardingHost host(function, target);
  runtime::KernelFloatMode mode;
  std::map<Side, Contents> outputs;
  int32_t failure = 0;
  for (Side side : {Side::Below, Side::Above}) {
    // These guards catch a step whose argument lies outside the buffer that it is a part of.
    GuardingMemory memory(function, inputs, side);
    auto copy = [&](const auto &contents) {
      return std::memcpy(memory.allocate(contents.size()).data(), contents.data(), contents.size());
    };
    auto given = llvm::map_to_vector(inputs, copy);
    auto dimensions = llvm::map_to_vector(shapes, [](const auto &shape) { return shape.data(); });
    host.side = side;
    TenonCall call{.size = sizeof call,
                   .inputs = given.data(),
                   .weights = copy(file->container.weights),
                   .host = &host,
                   .shapes = dimensions.data(),
                   .memory = &memory};
    std::vector<void *> results;
    if (!hasOpenSizes(function)) {
      for (auto [output, spec] : llvm::zip_equal(memory.outputs, variant.outputs))
        results.push_back((output = memory.allocate(spec.bytes)).data());
      call.outputs = results.data();
      call.arena = memory.allocate(variant.arenaBytes).data();
    }
    failure = entry(&call);
    for (std::span<char> output : memory.outputs)
      outputs[side].emplace_back(output.begin(), output.end());
  }
  if (failure > std::ssize(variant.steps))
    return badInput("check {0} of the sizes failed", failure - 1 - std::ssize(variant.steps));
  if (failure)
    return badInput("{0}", variant.steps[failure - 1].failure);
  if (outputs[Side::Below] != outputs[Side::Above])
    return badInput("the outputs depend on where the buffers lie, or on the order of the tasks");
  return outputs[Side::Below];
}

} // namespace tenon::testing
