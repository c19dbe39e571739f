#include "tests/guards/GuardedRun.h"

#include "compiler/codegen/ByteRange.h"
#include "ir/Choices.h"
#include "runtime/ModuleAbi.h"
#include "runtime/cpu/FloatMode.h"
#include "runtime/cpu/SharedObject.h"
#include "schedules/cpu/Algorithms.h"

#include <deque>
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
  StepBuffers(Operation *op, const Target &target) : results(op->getNumResults()) {
    for (Value argument : argumentsOf(op))
      spans.push_back(byteRangeOf(argument));
    mlir::OwningOpRef<mlir::ModuleOp> code = mlir::ModuleOp::create(op->getLoc());
    OpBuilder builder = OpBuilder::atBlockEnd(code->getBody());
    Kernel kernel(builder, op, target, "measured");
    generateKernel(kernel);
    scratchBytes = kernel.scratchBytes.fixed();
  }

  std::vector<ByteRange> spans;
  size_t results, scratchBytes;
};

int32_t runStep(const StepBuffers &step, TenonKernel kernel, void *const *arguments, intptr_t tasks,
                Side side) {
  auto homeOf = [&](size_t at) {
    return static_cast<char *>(arguments[at]) - step.spans[at].firstElement.fixed();
  };
  size_t operands = step.spans.size() - step.results;
  std::deque<Guarded> copies;
  std::vector<void *> moved;
  for (auto [at, span] : llvm::enumerate(step.spans)) {
    Guarded &copy = copies.emplace_back(span.bytes.fixed(), side);
    std::copy_n(homeOf(at), span.bytes.fixed(), copy.data);
    if (at < operands)
      copy.allow(PROT_READ);
    moved.push_back(copy.data + span.firstElement.fixed());
  }

  Guarded scratch(step.scratchBytes, side);
  int32_t failed = 0;
  for (intptr_t turn = 0; turn < tasks; ++turn) {
    intptr_t task = side == Side::Below ? turn : tasks - 1 - turn;
    std::fill_n(scratch.data, step.scratchBytes, notANumber);
    failed |= kernel(moved.data(), task, task + 1, scratch.data);
  }
  for (size_t at = operands; at < copies.size(); ++at)
    std::copy_n(copies[at].data, step.spans[at].bytes.fixed(), homeOf(at));
  return failed;
}

struct GuardingHost : TenonHost {
  GuardingHost(FuncOp function, const Target &target) {
    for (Operation &op : function.front())
      if (isKernel(&op))
        steps.emplace_back(&op, target);
    launch = [](TenonHost *host, int32_t step, TenonKernel kernel, void *const *arguments,
                intptr_t tasks) {
      auto &self = *static_cast<GuardingHost *>(host);
      return runStep(self.steps[step], kernel, arguments, tasks, self.side);
    };
  }

  std::vector<StepBuffers> steps;
  Side side = Side::Below;
};

} // namespace

Expected<Contents> runGuarded(FuncOp function, const Target &target, int descriptor,
                              const Contents &inputs) {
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
    std::deque<Guarded> buffers;
    auto place = [&](size_t bytes) { return buffers.emplace_back(bytes, side).data; };
    auto copy = [&](const auto &contents) {
      return std::memcpy(place(contents.size()), contents.data(), contents.size());
    };
    auto given = llvm::map_to_vector(inputs, copy);
    auto results =
        llvm::map_to_vector(variant.outputs, [&](const runtime::TensorSpec &spec) -> void * {
          return place(spec.bytes);
        });
    host.side = side;
    TenonCall call{.size = sizeof call,
                   .inputs = given.data(),
                   .outputs = results.data(),
                   .weights = copy(file->container.weights),
                   .arena = place(variant.arenaBytes),
                   .host = &host};
    failure = entry(&call);
    for (auto [result, spec] : llvm::zip_equal(results, variant.outputs))
      outputs[side].emplace_back(static_cast<char *>(result), spec.bytes);
  }
  if (failure)
    return badInput("{0}", variant.steps[failure - 1].failure);
  if (outputs[Side::Below] != outputs[Side::Above])
    return badInput("the outputs depend on where the buffers lie, or on the order of the tasks");
  return outputs[Side::Below];
}

} // namespace tenon::testing
