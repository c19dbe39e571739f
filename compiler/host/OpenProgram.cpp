#include "compiler/host/OpenProgram.h"

#include "compiler/Steps.h"
#include "compiler/host/Frame.h"
#include "compiler/host/OutlineLaunches.h"
#include "ir/Places.h"
#include "ir/host/HostOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tenon {
namespace {

/// Gives the symbols of the inputs their values, and checks the other open dimensions against them.
void readInputShapes(HostEmitter &emitter, ArrayRef<manifest::Port> inputs, Sizes &sizes) {
  struct Dimension {
    Extent extent;
    Expr value;
    std::string name;
  };
  std::vector<Dimension> others;
  llvm::DenseMap<const Formula *, std::string> origins;
  for (auto [input, port] : llvm::enumerate(inputs)) {
    for (auto [dimension, extent] : llvm::enumerate(port.shape)) {
      if (extent.isFixed())
        continue;
      Expr value = emitter.expr(emitter.create<host::DimensionOp>(emitter.builder.getI64Type(),
                                                                  emitter.call, input, dimension));
      std::string name = llvm::formatv("dimension {0} of input {1}", dimension, quoted(port.name));
      if (extent.symbol() && origins.try_emplace(extent.formula(), name).second)
        sizes.define(extent, value,
                     name + " is {value}, but " + quoted(extent.str()) +
                         " must be from {low} to {high}");
      else
        others.push_back({extent, value, name});
    }
  }
  for (const auto &[extent, value, name] : others) {
    sizes.requireNoOverflow(extent);
    std::string size = quoted(extent.str()), origin = origins.lookup(extent.formula());
    Expr expected = sizes(extent);
    emitter.require(
        value, expected, expected,
        name + " is {value}, but " +
            (origin.empty() ? size + " is {low}" : origin + " is {low}, and both are " + size));
  }
}

/// Numbers the arenas of all functions in one sequence.
void listArenas(FuncOp function, OpenProgram &program, manifest::OpenSizes &open) {
  for (FuncOp reached : functionsFrom(function)) {
    program.firstArenas[reached] = std::ssize(open.arenas);
    open.arenas.append(arenasOf(reached));
  }
  auto isScratch = [](const Argument &argument) { return argument.buffer == BufferKind::Scratch; };
  Extent scratchBytes = 0;
  for (const Launch &launch : program.launches)
    if (llvm::any_of(launch.arguments, isScratch))
      scratchBytes = maximum(scratchBytes, launch.scratchBytes);
  if (scratchBytes == 0)
    return;
  program.scratchArena = std::ssize(open.arenas);
  open.arenas.push_back(scratchBytes);
}

} // namespace

mlir::OwningOpRef<mlir::ModuleOp> buildOpenProgram(FuncOp function, ArrayRef<Launch> launches,
                                                   int64_t pointerBytes, WeightPool &weights,
                                                   manifest::Variant &variant) {
  function.getContext()->loadDialect<host::HostDialect>();
  OpBuilder builder(function.getContext());
  Location location = builder.getUnknownLoc();
  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(location);
  builder.setInsertionPointToStart(module->getBody());
  auto entry = FuncOp::create(
      builder, location, variant.entry,
      builder.getFunctionType(builder.getType<host::CallType>(), builder.getI32Type()));
  builder.setInsertionPointToStart(entry.addEntryBlock());

  invariant(variant.open.has_value(), "the variant is described as open");
  HostEmitter emitter(builder, entry.getArgument(0), variant.open->checks,
                      1 + std::ssize(launches));
  Type address = emitter.addressType();
  OpenProgram program{.emitter = emitter,
                      .launches = launches,
                      .pool = weights,
                      .largestIndex = pointerBytes == 8 ? INT64_MAX : INT32_MAX,
                      .weights = emitter.create<host::WeightsOp>(address, emitter.call),
                      .scratch = HostVariable(emitter, address),
                      .firstStateOutput = std::ssize(variant.outputs)};
  for (auto [number, step] : llvm::enumerate(stepsOf(function)))
    program.steps[step.kernel].push_back(static_cast<int64_t>(number));
  listArenas(function, program, *variant.open);

  Frame frame(program, function, Sizes(emitter));
  std::vector<manifest::Port> inputs = variant.inputs;
  for (const manifest::StateTensor &tensor : variant.state)
    inputs.push_back(tensor.port);
  readInputShapes(emitter, inputs, frame.sizes);
  for (auto [number, input] : llvm::enumerate(frame.inputs))
    input = emitter.create<host::InputOp>(address, emitter.call, number);
  frame.run([&](size_t number, ArrayRef<Extent> shape) -> Value {
    return emitter.create<host::AskOutputOp>(address, emitter.call, number,
                                             frame.sizes.valuesOf(shape));
  });
  emitter.create<mlir::func::ReturnOp>(
      ValueRange{emitter.create<mlir::arith::ConstantIntOp>(0, 32)});
  outlineLaunches(entry);
  return module;
}

} // namespace tenon
