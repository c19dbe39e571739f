// Depthwise convolution of bytes, with vectors along the channels. The rows of the window are
// interleaved into words, so that one dot product takes a whole column of a small window. As the
// window slides, each column is interleaved once and then stays in registers.
//
//   interleave the weights of this task's channels
//   for band of output rows of this task:
//     for group of channels of this task:
//       for row of the band:
//         for vector of the group:
//           for column:  interleave the window's new columns;  sums = columns . weights
//         for column:  epilogue, of the whole group
//
// Apart, the two loops over the columns are faster than one would be: their chains of dependent
// instructions are half as long, and a group is narrowed to bytes at once.
//
// A row in the padding costs the loop nothing: its weights are zeroed, and what they would add is
// where the sum starts.
#include "schedules/Description.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/cpu/Tasks.h"
#include "schedules/cpu/conv/PaddedBand.h"
#include "schedules/cpu/integer/IntegerGemm.h"
#include "schedules/cpu/window/WindowLoops.h"
#include "schedules/emit/DotProduct.h"
#include "schedules/emit/StagedInput.h"
#include "schedules/model/Costs.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

namespace tenon {
namespace {

template <typename T>
struct DepthwiseKnobs {
  T band;          ///< output rows that each group of channels goes through at a time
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

/// The output columns whose sums wait in scratch for their epilogue.
constexpr int64_t longestStretch = 128;

/// The channels in a group: a vector of bytes. OpenCL C has no vectors of so many lanes.
int64_t groupSizeOf(const Target &target) {
  return target.lanes * (target.device == Device::Cpu ? 4 : 1);
}

/// How many of a window's columns the next window does not share.
int64_t newColumnsOf(const Window &window) {
  int64_t stride = window.strides.back(), dilation = window.dilations.back();
  return stride % dilation == 0 ? std::min(stride / dilation, window.extents.back())
                                : window.extents.back();
}

/// Words are listed by column of the window, and then by group of its rows.
class RowEmitter {
public:
  RowEmitter(Kernel &kernel, Dot dot, int64_t unroll)
      : kernel_(kernel), window_(kernel.op), dot_(dot), depth_(formatOf(dot).depth),
        lanes_(kernel.target.lanes), taps_(window_.extents.back()),
        groups_(ceilDiv(window_.tapRows(), depth_)), unroll_(unroll),
        value_(valueTypeOf(dot, kernel.op->getContext())),
        padding_(interleave(kernel, Values(depth_, paddingOf(kernel, value_, lanes_)))),
        weights_(kernel.scratch(Layout::plain({ceilDiv(kernel.arguments[0].extent(1), lanes_),
                                               taps_ * groups_, lanes_}),
                                mlir::getElementTypeOrSelf(padding_.type()))),
        sums_(kernel.scratch(Layout::plain({longestStretch, groupSizeOf(kernel.target)}),
                             kernel.builder.getI32Type())) {}

  void stageWeights(const Chunk &group) const {
    forEachVector(group, [&](const Chunk &channels) {
      Values words;
      for (int64_t tap = 0; tap < taps_; ++tap)
        words.append(inWords([&](int64_t row) {
          return extend(weightOf(channels, row * taps_ + tap), value_, /*isUnsigned=*/false);
        }));
      weights_.store(words, {channels.number, 0, 0}, 1, {2, lanes_, lanes_});
    });
  }

  /// `row` is the image, and the output position but for its last dimension.
  void emitRow(const Point &row, const Chunk &group) const {
    Lines lines = linesOf(row);
    auto emitStretch = [&](const Index &start, const Index &size) {
      Range columns{start, start + size};
      Buffer sums = sums_.from(0, start * -1);
      forEachVector(group, [&](const Chunk &channels) {
        sumWindows(lines, channels, start, size, sums.from(1, channels.start - group.start));
      });
      finish(row, group, columns, sums);
    };
    Extent width = window_.output.back();
    kernel_.loop(ceilDiv(width, longestStretch), [&](const Index &number) {
      inPiece(kernel_, width, longestStretch, number, emitStretch);
    });
  }

private:
  /// The input's rows under a row of windows. The nearest one stands in for one in the padding.
  struct Lines {
    SmallVector<Buffer, 8> buffers; ///< each [channels, columns]
    Values masks;                   ///< words, with zeros for the rows in the padding
  };

  void forEachVector(const Chunk &group, function_ref<void(const Chunk &)> body) const {
    kernel_.loop(Chunks::fixed(group.size, lanes_), [&](const Chunk &vector) {
      body({group.number * (groupSizeOf(kernel_.target) / lanes_) + vector.number,
            group.start + vector.start, vector.size});
    });
  }

  /// Stores the sums of `size` columns from `start` on.
  void sumWindows(const Lines &lines, const Chunk &channels, const Index &start, const Index &size,
                  const Buffer &sums) const {
    Values weights;
    Expr initial = kernel_.zeros(sums.element());
    for (int64_t i = 0; i < taps_ * groups_; ++i) {
      Expr all = weights_.load({channels.number, i, 0}, {2, lanes_, lanes_});
      weights.push_back(all & lines.masks[i % groups_]);
      if (cast<ConvOp>(kernel_.op).getPadValue() != 0)
        initial = addDot(kernel_, dot_, padding_, all ^ weights.back(), initial);
    }

    auto wordsAt = [&](const Index &column, int64_t tap) {
      return columnAt(lines, channels, column * window_.strides.back() + window_.columnOf(0, tap));
    };
    int64_t kept = taps_ - newColumnsOf(window_);
    Values first;
    for (int64_t tap = 0; tap < kept; ++tap)
      first.append(wordsAt(start, tap));
    auto sumWindow = [&](const Index &offset, Values words) {
      for (int64_t tap = kept; tap < taps_; ++tap)
        words.append(wordsAt(start + offset, tap));
      Expr sum = initial;
      for (auto [word, weight] : llvm::zip_equal(words, weights))
        sum = addDot(kernel_, dot_, word, weight, sum);
      sums.store(sum, {start + offset, 0}, {1, lanes_, lanes_});
      return Values(ArrayRef(words).take_back(kept * groups_));
    };
    if (!size.isConstant()) {
      kernel_.loop({0, size}, first, sumWindow);
      return;
    }
    kernel_.unrolledLoop(size.fixed(), unroll_, first,
                         [&](const Index &offset, int64_t, Values words) {
                           return sumWindow(offset, std::move(words));
                         });
  }

  void finish(const Point &row, const Chunk &group, const Range &columns,
              const Buffer &sums) const {
    // Lanes that are not adjacent in memory take code for each.
    auto isPlain = [](const Buffer &buffer) {
      return buffer.layout().isUniformAlong(1) || buffer.layout().runAlong(1) == buffer.extent(1);
    };
    bool isWide = llvm::all_of(llvm::drop_begin(kernel_.arguments, 2), isPlain);
    int64_t most = isWide ? groupSizeOf(kernel_.target) : lanes_;
    kernel_.loop(Chunks::fixed(group.size, most), [&](const Chunk &channels) {
      Lanes lanes{1, channels.size, std::max<int64_t>(llvm::PowerOf2Ceil(channels.size), lanes_)};
      kernel_.loop(columns, [&](const Index &column) {
        Point point{row[0], group.start + channels.start};
        point.append(row.begin() + 1, row.end());
        point.push_back(column);
        kernel_.epilogue().store(sums.load({column, channels.start}, {1, lanes.width, lanes.width}),
                                 point, std::ssize(point) - 1, lanes);
      });
    });
  }

  Lines linesOf(const Point &row) const {
    Lines lines;
    Values areInside;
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
      areInside.push_back(isInside);
    }
    Expr none = kernel_.zeros(value_);
    lines.masks =
        inWords([&](int64_t line) { return select(areInside[line], none.like(-1), none); });
    return lines;
  }

  Values columnAt(const Lines &lines, const Chunk &channels, const Index &column) const {
    auto load = [&] {
      return inWords([&](int64_t line) {
        Expr x = lines.buffers[line].load({channels.start, column}, {0, channels.size, lanes_});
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

  Expr weightOf(const Chunk &channels, int64_t tap) const {
    const Buffer &weight = kernel_.arguments[1];
    if (!kernel_.op->getOperand(1).getDefiningOp<PackedOp>())
      return kernel_.splat(weight.viewed(weightMatrix(kernel_.op, weight.layout()))
                               .load({0, tap, channels.start}, {2, channels.size, lanes_}),
                           lanes_);
    Extent panels = ceilDiv(kernel_.arguments[0].extent(1), lanes_);
    return weight.viewed(Layout::plain({panels, window_.taps(), lanes_}))
        .load({channels.number, tap, 0}, {2, lanes_, lanes_});
  }

  Kernel &kernel_;
  Window window_;
  Dot dot_;
  int64_t depth_, lanes_, taps_, groups_, unroll_;
  Type value_;
  Expr padding_;   ///< a word of it in each lane
  Buffer weights_; ///< [vectors of channels, words, lanes]
  Buffer sums_;    ///< [columns of a stretch, channels of a group]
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

  static Chunks groupsOf(Workload workload) {
    return Chunks::fixed(shapeOf(workload.op->getResult(0))[1], groupSizeOf(workload.target));
  }

  Space space(Workload workload) const override {
    Extent rows = productOf(outputRowsOf(workload.op));
    return {.band = countsUpTo(rows.isOpen() ? 64 : rows),
            .unroll = {1, 2, 4},
            .rowBlocks = countsUpTo(rows),
            .channelBlocks = countsUpTo(groupsOf(workload).count())};
  }

  /// The bytes of the input that one more row of the output reads.
  static int64_t rowBytesOf(Operation *op) {
    Window window(op);
    Extent bytes = window.input.back() * shapeOf(op->getOperand(0))[1];
    return std::max<int64_t>(bytes.typical(), 1) * llvm::product_of(window.strides.drop_back());
  }

  Knobs defaultKnobs(Workload workload) const override {
    Space all = space(workload);
    // All the groups of a cache line then find it in L1.
    int64_t band = workload.target.l1Bytes / 4 / rowBytesOf(workload.op);
    Knobs knobs{.band = std::clamp<int64_t>(band, 1, all.band.back()),
                .unroll = 1,
                .rowBlocks = 1,
                .channelBlocks = 1};
    int64_t tasks = tasksFor(workload.target, estimate(workload, knobs).time.cycles());
    // Each block of rows stages the weights again, which a small image does not repay.
    constexpr int64_t smallImage = 256;
    if (isSurelyAtMost(productOf(outputRowsOf(workload.op)) *
                           shapeOf(workload.op->getResult(0)).back(),
                       smallImage)) {
      knobs.channelBlocks = std::min(tasks, all.channelBlocks.back());
      return knobs;
    }
    knobs.rowBlocks = std::min(tasks, all.rowBlocks.back());
    knobs.channelBlocks = std::min(tasks / knobs.rowBlocks, all.channelBlocks.back());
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
    double row = real(window.output.back()) * pixel + target.machine.loopExitCycles;
    double staging = real(knobs.rowBlocks * window.taps()) * perValue;
    Extent channels = shapeOf(workload.op->getResult(0))[1];
    TaskCycles work{.compute = real(ceilDiv(channels, target.lanes)) *
                               (real(productOf(outputRowsOf(workload.op))) * row + staging)};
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
    Chunks groups = groupsOf({kernel.op, kernel.target});
    // With open sizes, the size at hand decides.
    Extent rowBlocks = minimum(kernel.symbols.empty() ? knobs.rowBlocks : unwrap(kernel.mostTasks),
                               maximum(count, 1));
    Point task = kernel.task({rowBlocks, knobs.channelBlocks});
    Range own = kernel.share(task[0], rowBlocks, count);
    Range ownGroups = kernel.share(task[1], knobs.channelBlocks, groups.count());
    RowEmitter emitter(kernel, dot_, knobs.unroll);
    kernel.loop(groups, ownGroups, [&](const Chunk &group) { emitter.stageWeights(group); });

    Expr begin = kernel.value(own.begin), end = kernel.value(own.end);
    kernel.loop({0, Index::of((end - begin + (knobs.band - 1)) / knobs.band, 0, count)},
                [&](const Index &band) {
                  Expr first = begin + kernel.value(band * knobs.band);
                  Range some{Index::of(first, 0, count - 1),
                             Index::of(minimum(first + knobs.band, end), 1, count)};
                  kernel.loop(groups, ownGroups, [&](const Chunk &group) {
                    kernel.loop(some, [&](const Index &row) {
                      emitter.emitRow(kernel.split(row, rows), group);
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
