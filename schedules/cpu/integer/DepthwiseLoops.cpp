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
// The two loops over the columns are faster than one fused loop: their chains of dependent
// instructions are half as long, and the second narrows a whole group to bytes at once.
//
// A window row that lies in the padding needs no branch: its weights are zeroed, and the sum starts
// from what the padding would have added.
#include "schedules/cpu/integer/Depthwise.h"

#include "schedules/cpu/Tasks.h"
#include "schedules/cpu/conv/PaddedBand.h"
#include "schedules/cpu/window/WindowLoops.h"
#include "schedules/emit/DotProduct.h"
#include "schedules/emit/StagedInput.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

namespace tenon {
namespace {

/// The output columns whose sums wait in scratch for their epilogue.
constexpr int64_t longestStretch = 128;

/// Emits one output row of a group of channels. A column of the window fills one word, or several
/// if it has more rows than a dot product takes. Lists of words go by column, and then down the
/// column.
class RowEmitter {
public:
  RowEmitter(Kernel &kernel, Dot dot, int64_t unroll)
      : kernel_(kernel), window_(kernel.op), dot_(dot), depth_(formatOf(dot).depth),
        lanes_(kernel.target.lanes), windowWidth_(window_.extents.back()),
        wordsPerColumn_(ceilDiv(window_.tapRows(), depth_)), unroll_(unroll),
        value_(valueTypeOf(dot, kernel.op->getContext())),
        padding_(interleave(kernel, Values(depth_, paddingOf(kernel, value_, lanes_)))),
        weights_(kernel.scratch(Layout::plain({ceilDiv(kernel.arguments[0].extent(1), lanes_),
                                               windowWidth_ * wordsPerColumn_, lanes_}),
                                mlir::getElementTypeOrSelf(padding_.type()))),
        sums_(kernel.scratch(Layout::plain({longestStretch, groupSizeOf(kernel.target)}),
                             kernel.builder.getI32Type())) {}

  void stageWeights(const Chunk &group) const {
    forEachVector(group, [&](const Chunk &channels) {
      Values words;
      for (int64_t tap = 0; tap < windowWidth_; ++tap)
        words.append(inWords([&](int64_t row) {
          return extend(weightOf(channels, row * windowWidth_ + tap), value_, /*isUnsigned=*/false);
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
    for (int64_t i = 0; i < windowWidth_ * wordsPerColumn_; ++i) {
      Expr all = weights_.load({channels.number, i, 0}, {2, lanes_, lanes_});
      weights.push_back(all & lines.masks[i % wordsPerColumn_]);
      if (cast<ConvOp>(kernel_.op).getPadValue() != 0)
        initial = addDot(kernel_, dot_, padding_, all ^ weights.back(), initial);
    }

    auto wordsAt = [&](const Index &column, int64_t tap) {
      return columnAt(lines, channels, column * window_.strides.back() + window_.columnOf(0, tap));
    };
    int64_t kept = windowWidth_ - newColumnsOf(window_);
    Values first;
    for (int64_t tap = 0; tap < kept; ++tap)
      first.append(wordsAt(start, tap));
    auto sumWindow = [&](const Index &offset, Values words) {
      for (int64_t tap = kept; tap < windowWidth_; ++tap)
        words.append(wordsAt(start + offset, tap));
      Expr sum = initial;
      for (auto [word, weight] : llvm::zip_equal(words, weights))
        sum = addDot(kernel_, dot_, word, weight, sum);
      sums.store(sum, {start + offset, 0}, {1, lanes_, lanes_});
      return Values(ArrayRef(words).take_back(kept * wordsPerColumn_));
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
                                          SmallVector<Type>(wordsPerColumn_, padding_.type()),
                                          isRight & (position >= 0),
                                          /*withElseRegion=*/true);
    OpBuilder::InsertionGuard guard(kernel_.builder);
    for (Block *block : {branch.thenBlock(), branch.elseBlock()}) {
      kernel_.builder.setInsertionPointToStart(block);
      Values words = block == branch.thenBlock() ? load() : Values(wordsPerColumn_, padding_);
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
  int64_t depth_, lanes_, windowWidth_, wordsPerColumn_, unroll_;
  Type value_;
  Expr padding_;   ///< a word of it in each lane
  Buffer weights_; ///< [vectors of channels, words, lanes]
  Buffer sums_;    ///< [columns of a stretch, channels of a group]
};

} // namespace

void generateDepthwise(Kernel &kernel, Dot dot, const DepthwiseKnobs<int64_t> &knobs) {
  Shape rowGrid = outputRowsOf(kernel.op);
  Extent rowCount = productOf(rowGrid);
  Chunks groups = channelGroupsOf({kernel.op, kernel.target});
  // With open sizes, the number of tasks is decided at run time.
  Extent rowBlocks = minimum(kernel.symbols.empty() ? knobs.rowBlocks : unwrap(kernel.mostTasks),
                             maximum(rowCount, 1));
  Point task = kernel.task({rowBlocks, knobs.channelBlocks});
  Range ownRows = kernel.share(task[0], rowBlocks, rowCount);
  Range ownGroups = kernel.share(task[1], knobs.channelBlocks, groups.count());

  RowEmitter emitter(kernel, dot, knobs.unroll);
  kernel.loop(groups, ownGroups, [&](const Chunk &group) { emitter.stageWeights(group); });

  Expr begin = kernel.value(ownRows.begin), end = kernel.value(ownRows.end);
  Index bands = Index::of((end - begin + (knobs.band - 1)) / knobs.band, 0, rowCount);
  kernel.loop({0, bands}, [&](const Index &band) {
    Expr first = begin + kernel.value(band * knobs.band);
    Range rows{Index::of(first, 0, rowCount - 1),
               Index::of(minimum(first + knobs.band, end), 1, rowCount)};
    kernel.loop(groups, ownGroups, [&](const Chunk &group) {
      kernel.loop(rows,
                  [&](const Index &row) { emitter.emitRow(kernel.split(row, rowGrid), group); });
    });
  });
}

} // namespace tenon
