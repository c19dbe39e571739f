#include "schedules/gpu/WorkGroup.h"

#include "ir/target/GpuModel.h"
#include "schedules/emit/VectorMath.h"
#include "schedules/model/Bytes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace LLVM = mlir::LLVM;

namespace tenon::gpu {
namespace {

/// The most values that one work-item combines between barriers, which cost more than a few loads.
constexpr int64_t widestFanIn = 8;

/// Up to this many terms, one running sum is about as exact as a CPU's vector of them.
constexpr int64_t longestSum = 64;

/// The alignment, in bytes, that `Kernel::scratch` gives each buffer.
constexpr int64_t scratchAlignment = 64;

/// How many of the members' values one round combines.
int64_t fanInOf(int64_t members) {
  int64_t fanIn = divisorOf(members, widestFanIn);
  return fanIn == 1 ? members : fanIn;
}

} // namespace

Operation *WorkGroup::callBuiltin(StringRef name, Type result, ValueRange arguments) {
  auto function = module_.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!function) {
    OpBuilder declarations = OpBuilder::atBlockBegin(module_.getBody());
    function = LLVM::LLVMFuncOp::create(
        declarations, location, name,
        LLVM::LLVMFunctionType::get(result, llvm::to_vector(arguments.getTypes())));
  }
  return LLVM::CallOp::create(builder, location, function, arguments);
}

Index WorkGroup::callForIndex(StringRef name, int64_t most, ValueRange arguments) {
  return Index::of(callBuiltin(name, builder.getI64Type(), arguments)->getResult(0), 0, most);
}

Point WorkGroup::item(ArrayRef<Extent> counts) {
  items = countOf(counts);
  Value dimension = Expr::integer(builder, location, builder.getI32Type(), 0);
  itemNumber = callForIndex("get_local_id", items - 1, dimension);
  return split(itemNumber, counts);
}

void WorkGroup::forEachPoint(ArrayRef<Extent> grid, int64_t size, function_ref<void(Point)> body) {
  Extent points = productOf(grid);
  size = std::clamp<int64_t>(points.highest(), 1, size);
  Index number = task({maximum(ceilDiv(points, size), 1)})[0] * size + item({size})[0];
  ifInside(number, points, [&] { body(split(Index::of(value(number), 0, points - 1), grid)); });
}

Values WorkGroup::stridedLoop(const Range &range, const Index &member, int64_t members,
                              SumBlocking blocking, const Values &initial,
                              function_ref<Values(Index, Values)> body) const {
  Index rounds = divide(max(range.end - range.begin, 0) + (members - 1) - member, members).first;
  return blockedSum(*this, {0, rounds}, blocking, initial, [&](const Range &some, Values start) {
    return loop(some, start, [&](const Index &round, Values carried) {
      return body(range.begin + round * members + member, std::move(carried));
    });
  });
}

void WorkGroup::barrier() { callBuiltin("barrier", LLVM::LLVMVoidType::get(builder.getContext())); }

Expr WorkGroup::combineInSubgroup(Combiner combiner, Expr value) {
  if (widthOf(value) > 1)
    return buildVector(widthOf(value),
                       [&](int64_t i) { return combineInSubgroup(combiner, lane(value, i)); });
  auto reduce = [&](StringRef name, Expr own) {
    return expr(callBuiltin(name, own.type(), own.value())->getResult(0));
  };
  if (combiner == Combiner::Sum)
    return reduce("sub_group_reduce_add", value);
  // OpenCL does not say whether max and min propagate NaN. So a sum of the NaNs alone is added.
  Expr extreme =
      reduce(combiner == Combiner::Max ? "sub_group_reduce_max" : "sub_group_reduce_min", value);
  return extreme +
         reduce("sub_group_reduce_add", select(equal(value, value), value.like(0), value));
}

/// The driver chooses the size of a subgroup for each kernel, so this assumes none.
Values WorkGroup::combineBySubgroups(Combiner combiner, const Values &values) {
  int64_t count = std::ssize(values), width = widthOf(values.front());
  Lanes whole{2, width, width};
  Buffer shared = scratch({count, items, width});
  Values own(llvm::map_range(values, [&](Expr it) { return combineInSubgroup(combiner, it); }));
  Index subgroup = callForIndex("get_sub_group_id", items - 1);
  ifInside(callForIndex("get_sub_group_local_id", items - 1), 1, [&] {
    for (int64_t i = 0; i < count; ++i)
      shared.store(own[i], {i, subgroup, 0}, whole);
  });
  barrier();
  Values first;
  for (int64_t i = 0; i < count; ++i)
    first.push_back(shared.load({i, 0, 0}, whole));
  return loop({1, callForIndex("get_num_sub_groups", items)}, first,
              [&](const Index &other, Values totals) {
                for (int64_t i = 0; i < count; ++i)
                  totals[i] = vectorCombine(combiner, totals[i], shared.load({i, other, 0}, whole));
                return totals;
              });
}

Values WorkGroup::combineAcross(const Team &team, Combiner combiner, Values values) {
  if (target.gpu->subgroupItems > 0 && team.members == items && items > 1 &&
      values.front().isFloat() && combiner != Combiner::Product)
    return combineBySubgroups(combiner, values);
  int64_t count = std::ssize(values), width = widthOf(values.front());
  Lanes whole{3, width, width};
  // Each round has memory of its own, so that none need wait for the reads of the one before.
  for (int64_t members = team.members, fanIn = 1; members > 1; members /= fanIn) {
    Buffer shared = scratch(Layout::plain({count, members, team.count, width}),
                            mlir::getElementTypeOrSelf(values.front().type()));
    ifInside(team.member, members, [&] {
      for (int64_t i = 0; i < count; ++i)
        shared.store(values[i], {i, team.member, team.number, 0}, whole);
    });
    barrier();
    fanIn = fanInOf(members);
    Index first = divide(team.member, members / fanIn).second;
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t part = 0; part < fanIn; ++part) {
        Expr other = shared.load({i, first + part * (members / fanIn), team.number, 0}, whole);
        values[i] = part == 0 ? other : vectorCombine(combiner, values[i], other);
      }
    }
  }
  return values;
}

Buffer WorkGroup::partials(ArrayRef<Extent> shape, Type element) {
  Type pointer = LLVM::LLVMPointerType::get(builder.getContext());
  Value all = callBuiltin(partialsFunction, pointer)->getResult(0);
  Value start = LLVM::GEPOp::create(builder, location, pointer, builder.getI8Type(), all,
                                    ValueRange{value(partialBytes)});
  partialBytes += roundUp(productOf(shape) * bytesOf(element), scratchAlignment);
  return {*this, start, element, Layout::plain(shape)};
}

Expr WorkGroup::buildVector(int64_t width, function_ref<Expr(int64_t)> scalar) const {
  Expr vector = splat(scalar(0), width);
  for (int64_t i = 1; i < width; ++i)
    vector = expr(mlir::vector::InsertOp::create(builder, location, scalar(i), vector, i));
  return vector;
}

Index WorkGroup::clamp(const Index &start, Extent extent, int64_t width) const {
  return min(divide(start, width).first, extent / width - 1) * width;
}

SumBlocking blockingFor(Combiner combiner, Expr like, Extent rounds, int64_t terms) {
  if (combiner != Combiner::Sum || !like.isFloat())
    return SumBlocking::none();
  return {std::min<int64_t>(rounds.highest(), largestSize),
          std::max<int64_t>(longestSum / terms, 1)};
}

int64_t localBytesOf(int64_t floats) { return roundUp(floats * floatBytes, scratchAlignment); }

int64_t combiningBytes(int64_t floats, int64_t members) {
  int64_t bytes = 0;
  for (; members > 1; members /= fanInOf(members))
    bytes += localBytesOf(floats * members);
  return bytes;
}

int64_t widthFor(Extent extent, int64_t most) {
  return std::gcd(commonDivisorOf(extent), static_cast<int64_t>(llvm::bit_floor<uint64_t>(most)));
}

int64_t divisorOf(Extent extent, int64_t most) {
  while (extent % most != 0)
    --most;
  return most;
}

} // namespace tenon::gpu
