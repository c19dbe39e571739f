// Maps, in vectors. The result is cut into rectangles, whose sides are its own inner dimension and
// that of a transposed input, or else its next.
//
//   for each rectangle of this tile:  for row:  for vector:  store(body(loads))
#include "schedules/cpu/Algorithms.h"
#include "schedules/cpu/Costs.h"
#include "schedules/emit/ScalarBody.h"

namespace tenon {
namespace {

constexpr Extent rectangleElements = 4096;

/// The dimensions that have an extent, the one with the largest stride first.
SmallVector<int64_t> memoryOrder(const Layout &layout) {
  auto stride = [&](int64_t d) {
    return layout.dimensions[d].empty() ? INT64_MAX : std::abs(layout.dimensions[d].back().stride);
  };
  auto order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(layout.dimensions)));
  llvm::sort(order, [&](int64_t a, int64_t b) {
    return std::pair(stride(b), a) < std::pair(stride(a), b);
  });
  return order;
}

/// Views all buffers through `view`, unless it fails on one.
bool viewAll(Elementwise &buffers, function_ref<std::optional<Layout>(const Layout &)> view) {
  Elementwise viewed = buffers;
  for (Buffer &buffer :
       llvm::concat<Buffer>(viewed.sources, llvm::MutableArrayRef(viewed.destination))) {
    std::optional<Layout> layout = view(buffer.layout());
    if (!layout)
      return false;
    buffer = buffer.viewed(*layout);
  }
  buffers = std::move(viewed);
  return true;
}

/// Makes the dimensions of an elementwise map the longest runs that all its buffers share.
void followMemory(Elementwise &buffers) {
  Shape digits;
  for (const Factors &factors : buffers.destination.layout().dimensions)
    for (Factor factor : factors)
      digits.push_back(factor.extent);
  viewAll(buffers, [&](const Layout &layout) { return layout.reshaped(digits); });
  SmallVector<int64_t> order = memoryOrder(buffers.destination.layout());
  viewAll(buffers, [&](const Layout &layout) { return layout.transposed(order); });

  for (int64_t d = std::ssize(order) - 2; d >= 0; --d) {
    Shape merged = buffers.destination.layout().shape();
    merged[d] *= merged[d + 1];
    merged.erase(merged.begin() + d + 1);
    viewAll(buffers, [&](const Layout &layout) {
      std::optional<Layout> flat = layout.reshaped(merged);
      return flat && flat->dimensions[d].size() <= 1 ? flat : std::nullopt;
    });
  }
}

double cyclesOf(MapOp map, int64_t lanes) {
  return static_cast<double>(ceilDiv(countOf(shapeOf(map)), lanes)) *
         (2 + static_cast<double>(operationsIn(map.getBody()) + map->getNumOperands()) / 2);
}

class VectorMap : public CpuAlgorithm {
  StringRef name() const override { return "map"; }

  bool applies(Workload workload) const override {
    auto map = dyn_cast<MapOp>(workload.op);
    return map && isVectorizable(map.getBody());
  }

  std::vector<Knob> space(Workload workload) const override {
    return {{"unroll", {1, 2, 4, 8}}, {"tiles", countsUpTo(1024)}};
  }

  Schedule defaultSchedule(Workload workload) const override {
    auto map = cast<MapOp>(workload.op);
    int64_t operations = operationsIn(map.getBody());
    int64_t tiles = tilesFor(workload.target, cyclesOf(map, workload.target.lanes));
    return {"map",
            {{"unroll", operations <= 8    ? 4
                        : operations <= 40 ? 2
                                           : 1},
             {"tiles", std::min<int64_t>(tiles, 1024)}}};
  }

  Estimate estimate(Workload workload, const Schedule &schedule) const override {
    double cycles = cyclesOf(cast<MapOp>(workload.op), workload.target.lanes);
    return {.cycles = elapsedCycles(workload.target, cycles, schedule["tiles"]),
            .tiles = schedule["tiles"],
            .unrolled = schedule["unroll"]};
  }

  void generate(Kernel &kernel, const Schedule &schedule) const override {
    auto map = cast<MapOp>(kernel.op);
    ArrayRef<Buffer> operands = ArrayRef(kernel.arguments).drop_back();
    ArrayRef<Buffer> tables = operands.drop_front(map.getInputs().size());
    Elementwise buffers{SmallVector<Buffer, 4>(operands.drop_back(tables.size())),
                        kernel.arguments.back()};
    if (isElementwise(map))
      followMemory(buffers);
    // Trailing dimensions of extent 1 give every map two sides, and move no index.
    viewAll(buffers, [](Layout layout) {
      layout.dimensions.resize(std::max<size_t>(layout.dimensions.size(), 2));
      return layout;
    });

    SmallVector<int64_t> outer = memoryOrder(buffers.destination.layout());
    int64_t across = outer.pop_back_val(), down = outer.back();
    for (const Buffer &source : buffers.sources)
      if (auto inner = source.layout().innerDimension();
          inner && source.isAcross(*inner, across) && inner != across)
        down = *inner;
    llvm::erase(outer, down);

    Shape shape = buffers.destination.layout().shape();
    Extent elements =
        std::min(rectangleElements, roundUp(ceilDiv(countOf(shape), schedule["tiles"]), 64));
    Extent width =
        std::min(shape[across],
                 std::max<Extent>(64, elements / std::min<Extent>(shape[down], 16) / 64 * 64));
    Chunks columns = Chunks::fixed(shape[across], width);
    Chunks rows = Chunks::fixed(shape[down], roundUp(ceilDiv(elements, width), 8));
    Shape counts(llvm::map_range(outer, [&](int64_t d) { return shape[d]; }));
    counts.append({rows.count(), columns.count()});

    auto compute = [&](ArrayRef<Expr> elements, const Point &point, Lanes lanes) {
      return *emitBody(kernel, map.getBody(), elements,
                       {tables, point, lanes, [&](Expr holds) { kernel.check(holds); }});
    };
    int64_t tiles = std::min(schedule["tiles"], countOf(counts));
    kernel.loop(
        kernel.share(kernel.tile(tiles)[0], tiles, countOf(counts)), [&](const Index &number) {
          Point place = kernel.split(number, counts), origin(shape.size());
          for (auto [d, index] : llvm::zip(outer, place))
            origin[d] = index;
          Index row = place[outer.size()], column = place.back();
          kernel.loop(rows, {row, row + 1}, [&](const Chunk &band) {
            kernel.loop(columns, {column, column + 1}, [&](const Chunk &run) {
              buffers.sweep(kernel, moved(moved(origin, down, band.start), across, run.start),
                            {down, band.size}, {across, run.size}, compute, kernel.target.lanes,
                            schedule["unroll"]);
            });
          });
        });
  }
};

} // namespace

const CpuAlgorithm &vectorMap() {
  static const VectorMap algorithm;
  return algorithm;
}

} // namespace tenon
