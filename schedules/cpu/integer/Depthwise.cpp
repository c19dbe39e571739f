// Depthwise convolution of bytes, with vectors along the channels. The rows of the window are
// interleaved into words, so that one dot product takes a whole column of a small window. As the
// window slides, each column is interleaved once and then stays in registers.
//
//   for band of output rows of this task:
//     for vector of channels of this task:
//       interleave its weights
//       for row of the band:
//         for column:  interleave the window's new columns;  sum += column . weights;  epilogue
//
// A row in the padding costs the loop nothing: its weights are zeroed, and what they would add is
// where the sum starts.
#include "schedules/Description.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/cpu/conv/PaddedBand.h"
#include "schedules/cpu/integer/IntegerGemm.h"
#include "schedules/cpu/window/WindowLoops.h"
#include "schedules/emit/DotProduct.h"
#include "schedules/emit/StagedInput.h"
#include "schedules/model/Costs.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tenon {
namespace {

template <typename T>
struct DepthwiseKnobs {
  T band;          ///< output rows that each vector of channels goes through at a time
  T unroll;        ///< output columns in the loop's body
  T rowBlocks;     ///< tasks along the batch and the output's rows
  T channelBlocks; ///< tasks along the channels

  void forEach(auto &&knob) {
    knob("band", band);
    knob("unroll", unroll);
    knob("row_blocks", rowBlocks);
    knob("channel_blocks", channelBlocks);
  }
};

/// The weights of a larger window would not stay in registers, and its code would be long.
constexpr int64_t mostTaps = 128;

/// How many of a window's columns the next window does not share.
int64_t newColumnsOf(const Window &window) {
  int64_t stride = window.strides.back(), dilation = window.dilations.back();
  return stride % dilation == 0 ? std::min(stride / dilation, window.extents.back())
                                : window.extents.back();
}

/// Emits the work on one vector of channels. Words are listed by column of the window, and then by
/// group of its rows.
class ChannelEmitter {
public:
  ChannelEmitter(Kernel &kernel, Dot dot, const Chunk &channels)
      : kernel_(kernel), window_(kernel.op), dot_(dot), depth_(formatOf(dot).depth),
        lanes_(kernel.target.lanes), taps_(window_.extents.back()),
        groups_(ceilDiv(window_.tapRows(), depth_)), channels_(channels),
        value_(valueTypeOf(dot, kernel.op->getContext())),
        padding_(interleave(kernel, Values(depth_, paddingOf(kernel, value_, lanes_)))) {
    for (int64_t tap = 0; tap < taps_; ++tap)
      weights_.append(inWords([&](int64_t row) {
        return extend(weightOf(row * taps_ + tap), value_, /*isUnsigned=*/false);
      }));
  }

  /// `row` is the image, and the output position but for its last dimension.
  void emitRow(const Point &row, int64_t unroll) const {
    Lines lines = linesOf(row);
    Values masks = inWords([&](int64_t line) {
      Expr none = kernel_.zeros(value_);
      return select(lines.isInside[line], none.like(-1), none);
    });
    Values weights;
    Expr start = kernel_.zeros(kernel_.builder.getI32Type());
    for (auto [i, all] : llvm::enumerate(weights_)) {
      weights.push_back(all & masks[i % groups_]);
      if (cast<ConvOp>(kernel_.op).getPadValue() != 0)
        start = addDot(kernel_, dot_, padding_, all ^ weights.back(), start);
    }

    int64_t kept = taps_ - newColumnsOf(window_);
    Values first;
    for (int64_t tap = 0; tap < kept; ++tap)
      first.append(columnAt(lines, window_.columnOf(0, tap)));
    Epilogue epilogue = kernel_.epilogue();
    auto emitPixel = [&](const Index &column, int64_t, Values words) {
      for (int64_t tap = kept; tap < taps_; ++tap)
        words.append(columnAt(lines, column * window_.strides.back() + window_.columnOf(0, tap)));
      Expr sum = start;
      for (auto [word, weight] : llvm::zip_equal(words, weights))
        sum = addDot(kernel_, dot_, word, weight, sum);
      Point point{row[0], channels_.start};
      point.append(row.begin() + 1, row.end());
      point.push_back(column);
      epilogue.store(sum, point, std::ssize(point) - 1, {1, channels_.size, lanes_});
      return Values(ArrayRef(words).take_back(kept * groups_));
    };
    kernel_.unrolledLoop(window_.output.back(), unroll, first, emitPixel);
  }

private:
  /// The input's rows under a row of windows. The nearest one stands in for one in the padding.
  struct Lines {
    SmallVector<Buffer, 8> buffers; ///< each [channels, columns]
    Values isInside;
  };

  Lines linesOf(const Point &row) const {
    Lines lines;
    for (int64_t line = 0; line < window_.tapRows(); ++line) {
      Buffer buffer = kernel_.arguments[0].fixed(0, row[0]);
      Expr isInside =
          Expr::integer(kernel_.builder, kernel_.location, kernel_.builder.getI1Type(), 1);
      for (auto [d, tap] :
           llvm::enumerate(kernel_.split(line, asExtents(window_.extents.drop_back())))) {
        Expr wanted = kernel_.value(cornerOf(window_, d, row[d + 1]) + tap * window_.dilations[d]);
        Expr nearest = minimum(maximum(wanted, 0), window_.input[d] - 1);
        isInside = isInside & equal(wanted, nearest) & (wanted >= 0);
        buffer = buffer.fixed(1, Index::of(nearest, 0, window_.input[d] - 1));
      }
      lines.buffers.push_back(buffer);
      lines.isInside.push_back(isInside);
    }
    return lines;
  }

  Values columnAt(const Lines &lines, const Index &column) const {
    auto load = [&] {
      return inWords([&](int64_t line) {
        Expr x = lines.buffers[line].load({channels_.start, column}, {0, channels_.size, lanes_});
        return extend(kernel_.splat(x, lanes_), value_, hasUnsignedInput(kernel_.op));
      });
    };
    // An empty input has no nearest row, and is all padding.
    Extent width = ifEqual(productOf(window_.input), 0, 0, window_.input.back());
    if (isSurelyAtMost(0, column.low()) && isSurelyBelow(column.high(), width))
      return load();
    Expr position = kernel_.value(column), isRight = position < width;
    auto branch = mlir::scf::IfOp::create(kernel_.builder, kernel_.location,
                                          SmallVector<Type>(groups_, padding_.type()),
                                          isRight & (position >= 0),
                                          /*withElseRegion=*/true);
    OpBuilder::InsertionGuard guard(kernel_.builder);
    for (Block *block : {branch.thenBlock(), branch.elseBlock()}) {
      kernel_.builder.setInsertionPointToStart(block);
      Values words = block == branch.thenBlock() ? load() : Values(groups_, padding_);
      mlir::scf::YieldOp::create(kernel_.builder, kernel_.location,
                                 SmallVector<Value>(words.begin(), words.end()));
    }
    return Values(
        llvm::map_range(branch.getResults(), [&](Value word) { return kernel_.expr(word); }));
  }

  /// One word for each group of the window's rows, of the values that `valueOf` gives for those.
  Values inWords(function_ref<Expr(int64_t row)> valueOf) const {
    Values words;
    for (int64_t first = 0; first < window_.tapRows(); first += depth_) {
      Values rows;
      for (int64_t row = first; row < first + depth_; ++row)
        rows.push_back(row < window_.tapRows() ? valueOf(row) : kernel_.zeros(value_));
      words.push_back(interleave(kernel_, rows));
    }
    return words;
  }

  Expr weightOf(int64_t tap) const {
    const Buffer &weight = kernel_.arguments[1];
    if (!kernel_.op->getOperand(1).getDefiningOp<PackedOp>())
      return kernel_.splat(weight.viewed(weightMatrix(kernel_.op, weight.layout()))
                               .load({0, tap, channels_.start}, {2, channels_.size, lanes_}),
                           lanes_);
    Extent panels = ceilDiv(kernel_.arguments[0].extent(1), lanes_);
    return weight.viewed(Layout::plain({panels, window_.taps(), lanes_}))
        .load({channels_.number, tap, 0}, {2, lanes_, lanes_});
  }

  Kernel &kernel_;
  Window window_;
  Dot dot_;
  int64_t depth_, lanes_, taps_, groups_;
  Chunk channels_;
  Type value_;
  Expr padding_; ///< a word of it in each lane
  Values weights_;
};

class Depthwise : public TypedAlgorithm<DepthwiseKnobs, Kernel> {
public:
  explicit Depthwise(Dot dot) : dot_(dot), name_(nameWith("window", dot)) {}

private:
  StringRef name() const override { return name_; }
  bool isForBytes() const override { return true; }

  bool applies(Workload workload) const override {
    Operation *op = workload.op;
    DotFormat format = formatOf(dot_);
    // No two pixels share their words, and the weights have no residual.
    return format.rows == 1 && !format.isBounded && isDepthwise(op) && canUse(workload, dot_) &&
           isFixed(shapeOf(op->getOperand(1))) && Window(op).taps() <= mostTaps;
  }

  static int64_t vectorsOf(Workload workload) {
    return ceilDiv(shapeOf(workload.op->getResult(0))[1], workload.target.lanes).fixed();
  }

  Space space(Workload workload) const override {
    Extent rows = productOf(outputRowsOf(workload.op));
    return {.band = countsUpTo(rows.isOpen() ? 64 : rows),
            .unroll = {1, 2, 4},
            .rowBlocks = countsUpTo(rows),
            .channelBlocks = countsUpTo(vectorsOf(workload))};
  }

  /// The bytes of the input that one more row of the output reads.
  static int64_t rowBytesOf(Operation *op) {
    Window window(op);
    Extent bytes = window.input.back() * shapeOf(op->getOperand(0))[1];
    return std::max<int64_t>(bytes.typical(), 1) * llvm::product_of(window.strides.drop_back());
  }

  Knobs defaultKnobs(Workload workload) const override {
    Space all = space(workload);
    // All the vectors of a cache line then find it in L1.
    int64_t band = workload.target.l1Bytes / 4 / rowBytesOf(workload.op);
    Knobs knobs{.band = std::clamp<int64_t>(band, 1, all.band.back()),
                .unroll = 1,
                .rowBlocks = 1,
                .channelBlocks = 1};
    int64_t tasks = tasksFor(workload.target, estimate(workload, knobs).time.cycles());
    knobs.rowBlocks = std::min(tasks, all.rowBlocks.back());
    knobs.channelBlocks = std::min(tasks / knobs.rowBlocks, vectorsOf(workload));
    return knobs;
  }

  Estimate estimate(Workload workload, const Knobs &knobs) const override {
    const Target &target = workload.target;
    Window window(workload.op);
    DotCost cost = unwrap(costOf(dot_, target, hasUnsignedInput(workload.op)));
    int64_t words = window.extents.back() * ceilDiv(window.tapRows(), formatOf(dot_).depth);
    int64_t loads = newColumnsOf(window) * window.tapRows();
    // A value is widened, shifted and joined to its word.
    double perValue = 2.5 / target.machine.simpleOpsPerCycle;
    double pixel = real(words) * cost.cycles + real(loads) * perValue + epilogueCycles(workload);
    double row = real(window.output.back()) * pixel + target.machine.loopExitCycles +
                 real(window.taps()) * perValue * (1 + 1 / real(knobs.band));
    Extent channels = shapeOf(workload.op->getResult(0))[1];
    TaskCycles work{.compute =
                        real(productOf(outputRowsOf(workload.op)) * vectorsOf(workload)) * row};
    int64_t tasks = knobs.rowBlocks * knobs.channelBlocks;
    return {.time = elapsedTime(target, work, tasks),
            .tasks = tasks,
            // The words of a larger window come from the stack, at no great cost.
            .registers = std::min(2 * words + cost.temporaries + 2, target.registers),
            .unrolled = (words + loads) * knobs.unroll,
            .loadsPerStep = real(loads) / real(words),
            .usefulShare = real(channels) / real(roundUp(channels, target.lanes)),
            .innerBytes = knobs.band * rowBytesOf(workload.op)};
  }

  LayoutPreferences preferences(Workload workload, const Knobs &) const override {
    Operation *op = workload.op;
    auto channelsLast = [&](Value tensor) {
      return channelBlocked(shapeOf(tensor), 0, workload.target);
    };
    LayoutPreferences preferred{.result = channelsLast(op->getResult(0)),
                                .input = channelsLast(op->getOperand(0))};
    if (packableWeight(op))
      preferred.packing = PanelPacking{workload.target.lanes, 1, {Storage::Int8}};
    return preferred;
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    Shape rows = outputRowsOf(kernel.op);
    Extent count = productOf(rows);
    Chunks vectors = Chunks::fixed(kernel.arguments[0].extent(1), kernel.target.lanes);
    // With open sizes, the size at hand decides.
    Extent rowBlocks = minimum(kernel.symbols.empty() ? knobs.rowBlocks : unwrap(kernel.mostTasks),
                               maximum(count, 1));
    Point task = kernel.task({rowBlocks, knobs.channelBlocks});
    Range own = kernel.share(task[0], rowBlocks, count);
    Range ownVectors = kernel.share(task[1], knobs.channelBlocks, vectors.count());

    Expr begin = kernel.value(own.begin), end = kernel.value(own.end);
    kernel.loop({0, Index::of((end - begin + (knobs.band - 1)) / knobs.band, 0, count)},
                [&](const Index &band) {
                  Expr first = begin + kernel.value(band * knobs.band);
                  Range some{Index::of(first, 0, count - 1),
                             Index::of(minimum(first + knobs.band, end), 1, count)};
                  kernel.loop(vectors, ownVectors, [&](const Chunk &channels) {
                    ChannelEmitter emitter(kernel, dot_, channels);
                    kernel.loop(some, [&](const Index &row) {
                      emitter.emitRow(kernel.split(row, rows), knobs.unroll);
                    });
                  });
                });
  }

  Dot dot_;
  std::string name_;
};

} // namespace

const CpuAlgorithm &integerDepthwise(Dot dot) { return instanceFor<Depthwise>(dot); }

} // namespace tenon
