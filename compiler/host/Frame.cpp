#include "compiler/host/Frame.h"

#include "ir/Choices.h"
#include "ir/Places.h"
#include "ir/State.h"
#include "ir/host/HostOps.h"

namespace tenon {
namespace {

/// Moves the items that are ready out of `waiting`, in order.
template <typename Item, typename IsReady>
SmallVector<Item> takeReady(SmallVector<Item> &waiting, IsReady isReady) {
  SmallVector<Item> ready = llvm::filter_to_vector(waiting, isReady);
  llvm::erase_if(waiting, isReady);
  return ready;
}

void addOnce(SmallVector<Extent> &extents, Extent extent) {
  if (!llvm::is_contained(extents, extent))
    extents.push_back(extent);
}

constexpr llvm::StringLiteral beyondIndex =
    "these sizes need {value} bytes or tasks, and the target counts only to {high}";

} // namespace

Frame::Frame(OpenProgram &program, FuncOp function, Sizes known)
    : program(program), emitter(program.emitter), function(function), stages(function),
      sizes(std::move(known)), inputs(function.getNumArguments()),
      outputs(function.getNumResults()), arenas_(arenasOf(function).size()) {
  listNeeds();
}

void Frame::listTensor(Value tensor, Location location) {
  for (Extent extent : shapeOf(tensor))
    if (extent.isOpen())
      dimensions_.insert({extent.formula(), location});
  formulas_.insert(bytesOf(tensor).formula());
}

void Frame::listNeeds() {
  SmallVector<Extent> arenas = arenasOf(function);
  for (Value argument : function.getArguments())
    listTensor(argument, emitter.location);
  for (Operation &op : function.front()) {
    for (Value result : op.getResults()) {
      listTensor(result, op.getLoc());
      if (stages.hasOwnArena(result))
        std::fill_n(&arenas[arenaNumberOf(result)], isCarried(result) ? 2 : 1, 0);
    }
    if (auto requirement = dyn_cast<RequireOp>(op))
      requirements_.push_back(requirement);
    if (!isKernel(&op))
      continue;
    op.walk([&](ExtentOp use) { formulas_.insert(use.getValue().formula()); });
    for (int64_t step : program.steps.at(&op)) {
      const Launch &launch = program.launches[step];
      formulas_.insert_range(std::array{launch.tasks.formula(), launch.scratchBytes.formula()});
      addOnce(tasks_, launch.tasks);
      if (launch.scratchBytes != 0)
        addOnce(scratchBytes_, launch.scratchBytes);
    }
  }
  formulas_.remove(nullptr); // of all fixed extents
  for (auto [number, bytes] : llvm::enumerate(arenas))
    if (bytes != 0)
      arenaBytes_.emplace_back(number, bytes);
}

void Frame::checkSizes() {
  auto boundsOf = [](RequireOp op) { return Shape{op.getValue(), op.getLow(), op.getHigh()}; };
  SmallVector<RequireOp> requirements =
      takeReady(requirements_, [&](RequireOp op) { return sizes.knows(boundsOf(op)); });
  for (RequireOp op : requirements) {
    sizes.requireNoOverflow(boundsOf(op));
    sizes.require(op.getValue(), op.getLow(), op.getHigh(),
                  [&] { return inNodes(op.getLoc(), op.getMessage()); });
  }

  SmallVector<Extent> known;
  auto takeIfKnown = [&](const Formula *formula) {
    bool isKnown = sizes.knows(Extent::of(formula));
    if (isKnown)
      known.push_back(Extent::of(formula));
    return isKnown;
  };
  formulas_.remove_if(takeIfKnown);
  for (const Formula *dimension : llvm::make_first_range(dimensions_))
    takeIfKnown(dimension);
  sizes.requireNoOverflow(known);

  dimensions_.remove_if([&](const auto &entry) {
    Extent extent = Extent::of(entry.first);
    if (!sizes.knows(extent))
      return false;
    sizes.require(extent, 0, INT64_MAX, [&] {
      return inNodes(entry.second, "the size " + quoted(extent.str()) + " would be {value}");
    });
    return true;
  });
  for (Extent tasks : takeReady(tasks_, [&](Extent extent) { return sizes.knows(extent); }))
    requireIndexable(tasks);
}

void Frame::requireIndexable(Extent extent) {
  if (extent.highest() > program.largestIndex)
    sizes.require(extent, INT64_MIN / 2, program.largestIndex, [] { return beyondIndex.str(); });
}

void Frame::placeOutputs(PlaceOutput placeOutput) {
  size_t first = returnsCondition(function) ? 1 : 0;
  for (auto [number, result] : llvm::enumerate(function.front().getTerminator()->getOperands())) {
    if (number < first || outputs[number] || !sizes.knows(shapeOf(result)))
      continue;
    std::optional<int64_t> state = stateOfResult(function, number);
    ArrayRef<Extent> written = bytesWrittenInPlace(function, number);
    if (state && (isStateFromBranch(result) || !sizes.knows(written)))
      continue;
    requireIndexable(bytesOf(result));
    outputs[number] = state ? askForState(*state, shapeOf(result), written)
                            : placeOutput(number, shapeOf(result));
  }
}

Value Frame::askForState(int64_t state, ArrayRef<Extent> shape, ArrayRef<Extent> written) {
  int64_t output = program.firstStateOutput + state;
  SmallVector<Value> extents = sizes.valuesOf(shape), range = sizes.valuesOf(written);
  if (range.empty())
    return emitter.create<host::AskOutputOp>(emitter.addressType(), emitter.call, output, extents);
  return emitter.create<host::UpdateOp>(emitter.addressType(), emitter.call, output, range[0],
                                        range[1], extents);
}

Value Frame::reserve(Expr arena, Expr bytes, Expr kept) {
  if (program.largestIndex < INT64_MAX)
    emitter.require(bytes, sizes(0), sizes(program.largestIndex), beyondIndex);
  return emitter.create<host::ReserveOp>(emitter.addressType(), emitter.call, arena, bytes, kept);
}

Value Frame::reserve(Expr arena, Extent bytes) {
  Expr value = sizes(bytes);
  return reserve(arena, value, sizes(0));
}

void Frame::reserveMemory() {
  for (auto [number, bytes] :
       takeReady(arenaBytes_, [&](auto arena) { return sizes.knows(arena.second); }))
    arenas_[number] = reserve(sizes(program.firstArenas.at(function) + number), bytes);

  SmallVector<Extent> scratch =
      takeReady(scratchBytes_, [&](Extent bytes) { return sizes.knows(bytes); });
  if (scratch.empty())
    return;
  int64_t mostFixed = 0;
  for (Extent bytes : scratch)
    mostFixed = bytes.isFixed() ? std::max(mostFixed, bytes.fixed()) : mostFixed;
  Expr most = sizes(mostFixed);
  for (Extent bytes : llvm::make_filter_range(scratch, std::mem_fn(&Extent::isOpen))) {
    requireIndexable(bytes);
    most = maximum(most, sizes(bytes));
  }
  if (program.scratchArena) {
    Expr arena = sizes(*program.scratchArena);
    program.scratch.set(reserve(arena, most, sizes(0)));
  } else {
    program.scratch.set(
        emitter.create<host::ReserveScratchOp>(emitter.addressType(), emitter.call, most));
  }
}

void Frame::prepare() {
  checkSizes();
  reserveMemory();
}

void Frame::run(PlaceOutput placeOutput) {
  auto startStage = [&] {
    checkSizes();
    placeOutputs(placeOutput);
    reserveMemory();
    scratch_ = program.scratch.get();
  };
  startStage();
  for (Operation &op : function.front()) {
    if (isKernel(&op))
      for (int64_t step : program.steps.at(&op))
        emitLaunch(&op, step);
    else if (auto size = dyn_cast<SizeOp>(op))
      sizes.define(size.getSymbol(), read(size.getInput()),
                   inNodes(op.getLoc(), size.getMessage()));
    else if (auto branch = dyn_cast<BranchOp>(op))
      emitBranch(*this, branch);
    else if (auto loop = dyn_cast<LoopOp>(op))
      emitLoop(*this, loop);
    if (isa<SizeOp>(op) || isCall(&op))
      startStage();
  }
  invariant(requirements_.empty() && dimensions_.empty(), "each symbol gets a value");
}

void Frame::pass(Frame &caller, mlir::OpOperand &operand, size_t number) {
  inputs[number] = caller.addressOf(operand.get());
  sizes.receive(shapeOf(function.getArgument(number)), sizes.valuesOf(shapeOf(operand.get())),
                operand.getOwner()->getLoc());
}

Value Frame::addressOf(Value tensor) { return addressOf(locate(tensor, program.pool)); }

Value Frame::addressOf(const Argument &argument) {
  Value start = program.weights;
  if (argument.buffer == BufferKind::Input)
    start = inputs[argument.index];
  else if (argument.buffer == BufferKind::Output)
    start = outputs[argument.index];
  else if (argument.buffer == BufferKind::Arena)
    start = arenas_[argument.index];
  else if (argument.buffer == BufferKind::Scratch)
    start = scratch_;
  invariant(start != nullptr, "the size of a buffer is known before it is used");
  return argument.offset == 0 ? start : emitter.offset(start, sizes(argument.offset));
}

Expr Frame::read(Value tensor) {
  return emitter.expr(emitter.create<host::ReadOp>(emitter.builder.getI64Type(), emitter.call,
                                                   addressOf(tensor), bytesOf(elementOf(tensor))));
}

int64_t Frame::ownArenaOf(Value result) const {
  return program.firstArenas.at(function) + arenaNumberOf(result);
}

void Frame::setAddress(Value result, Value address) {
  if (Place place = placeOf(result);
      place.space == MemorySpace::Output && isStateFromBranch(result))
    outputs[place.position.fixed()] = address;
  else
    arenas_[arenaNumberOf(result)] = address;
}

void Frame::emitLaunch(Operation *kernel, int64_t step) {
  const Launch &launch = program.launches[step];
  Extent elements = 0;
  for (Value result : kernel->getResults())
    elements += productOf(shapeOf(result));
  if (elements == 0)
    return;
  auto addresses = llvm::map_to_vector(
      launch.arguments, [&](const Argument &argument) { return addressOf(argument); });
  Value tasks = sizes(ifEqual(elements, 0, 0, launch.tasks));
  SmallVector<Value> values = sizes.valuesOf(launch.sizes);
  bool hasScratch = launch.scratchBytes != 0 && !program.scratchArena;
  emitter.create<host::LaunchOp>(emitter.call, step, launch.kernel, addresses, tasks, values,
                                 hasScratch ? scratch_ : Value());
}

} // namespace tenon
