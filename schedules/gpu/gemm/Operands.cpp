#include "schedules/gpu/gemm/Operands.h"

#include "ir/Choices.h"
#include "ir/support/Invariant.h"
#include "schedules/Window.h"
#include "schedules/emit/StagedInput.h"
#include "schedules/emit/Widening.h"
#include "schedules/gpu/gemm/BlockWeight.h"
#include "schedules/gpu/window/Taps.h"

namespace tenon::gpu {
namespace {

/// The most that one load moves.
constexpr int64_t widestLoadBytes = widestVector * sizeof(float);

/// Converts elements of operand number `operand` from their stored type to the one multiplied in.
Expr factorsOf(const Kernel &kernel, int64_t operand, Expr stored, Narrowing narrowing) {
  return multipliesBytes(kernel.op) ? asFactors(kernel, stored, operand) : widen(stored, narrowing);
}

/// The A of one group of a convolution: a row for the window of each output pixel.
Operand windowsOperand(const Kernel &kernel, const Index &group) {
  GemmShape shape = gemmOf(kernel.op);
  const Buffer &input = kernel.arguments[0];
  Window window(kernel.op);
  Extent channels = input.extent(1) / shape.batch;
  Shape pixels{input.extent(0)}, taps(window.extents);
  llvm::append_range(pixels, window.output);
  taps.push_back(channels);
  bool isChannelsLast = channels.highest() > 1 && input.layout().runAlong(1).highest() > 1;
  return {shape.m, shape.k, isChannelsLast, isChannelsLast ? channels : 1,
          [=, &kernel](const Point &point, Lanes lanes) {
            Point pixel = kernel.split(point[0], pixels), tap = kernel.split(point[1], taps);
            pixel.insert(pixel.begin() + 1, group * channels + tap.pop_back_val());
            return loadTap(kernel, pixel, tap, lanes.width, Combiner::Sum);
          }};
}

Operand packedOperand(const Kernel &kernel, const PanelPacking &panels, const Index &gemm) {
  GemmShape shape = gemmOf(kernel.op);
  Extent n = roundUp(shape.n, panels.width);
  Layout stored = Layout::plain({shape.batch, n / panels.width, shape.k, panels.width});
  Layout layout = unwrap(stored.transposed({0, 1, 3, 2}).reshaped({shape.batch, n, shape.k}));
  const Buffer &weight = kernel.arguments[1];
  Operand operand =
      matrixOperand(kernel, 1, weight.viewed(layout).fixed(0, gemm), n, panels.narrowing);
  int64_t width = panels.width;
  int64_t ksPerLoad = widthFor(
      shape.k, std::max<int64_t>(widestLoadBytes / (width * bytesOf(weight.element())), 1));
  if (ksPerLoad == 1 || !llvm::isPowerOf2_64(width))
    return operand;

  // The panel is so narrow that one load covers several ks. Each of them emits that same load, and
  // common subexpression elimination keeps one.
  Buffer runs = weight.viewed(
      Layout::plain({shape.batch, n / width, shape.k / ksPerLoad, ksPerLoad * width}));
  operand.load = [=, &kernel, loadAlone = operand.load](const Point &point, Lanes lanes) {
    auto [run, k] = kernel.divide(point[1], ksPerLoad);
    if (!k.isConstant() || lanes.width != width || (width > 1 && lanes.dimension != 0))
      return loadAlone(point, lanes);
    Expr all = runs.load({gemm, kernel.divide(point[0], width).first, run, 0},
                         {3, ksPerLoad * width, ksPerLoad * width});
    auto wanted = llvm::to_vector(llvm::seq(k.fixed() * width, (k.fixed() + 1) * width));
    return factorsOf(kernel, 1,
                     width == 1 ? kernel.lane(all, wanted[0]) : kernel.shuffle(all, all, wanted),
                     panels.narrowing);
  };
  return operand;
}

Operand operandA(const Kernel &kernel, const Index &gemm) {
  if (isa<ConvOp>(kernel.op))
    return windowsOperand(kernel, gemm);
  return matrixOperand(kernel, 0, matrixOf(kernel, kernel.arguments[0], gemm), gemmOf(kernel.op).m);
}

Operand operandB(const WorkGroup &kernel, const Index &gemm) {
  if (isPlainBlockMatmul(kernel.op))
    return blockWeight(kernel);
  if (std::optional<Packing> packing = choiceOf(kernel.op).preferences.packing)
    return packedOperand(kernel, std::get<PanelPacking>(*packing), gemm);
  Extent n = gemmOf(kernel.op).n;
  const Buffer &weight = kernel.arguments[1];
  Buffer matrix =
      isa<MatmulOp>(kernel.op)
          ? matrixOf(kernel, weight, gemm)
          : weight.viewed(weightMatrix(kernel.op, weight.layout())).fixed(0, 0).from(1, gemm * n);
  return matrixOperand(kernel, 1, matrix.transposed({1, 0}), n);
}

/// The result, or an operand of the epilogue, as [M, N].
Buffer resultOf(const Kernel &kernel, const Buffer &tensor, const Index &gemm) {
  if (!isa<ConvOp>(kernel.op))
    return matrixOf(kernel, tensor, gemm);
  GemmShape shape = gemmOf(kernel.op);
  auto channelsLast = llvm::to_vector(llvm::seq(rankOf(kernel.op->getResult(0))));
  std::rotate(channelsLast.begin() + 1, channelsLast.begin() + 2, channelsLast.end());
  Layout matrix =
      unwrap(tensor.layout().transposed(channelsLast).reshaped({shape.m, tensor.extent(1)}));
  return tensor.viewed(matrix).from(1, gemm * shape.n);
}

} // namespace

GemmShape gemmOf(Operation *product) {
  if (auto conv = dyn_cast<ConvOp>(product))
    return GemmShape::of(conv);
  if (auto matmul = dyn_cast<MatmulOp>(product))
    return GemmShape::of(matmul);
  ArrayRef<Extent> input = shapeOf(product->getOperand(0));
  return {1, input[0], input[1], shapeOf(product->getResult(0))[1]};
}

Buffer matrixOf(const Kernel &kernel, const Buffer &tensor, const Index &position) {
  Shape shape = tensor.layout().shape();
  return tensor.fixed(kernel.split(position, ArrayRef(shape).drop_back(2)));
}

Operand matrixOperand(const Kernel &kernel, int64_t operand, const Buffer &matrix, Extent rows,
                      Narrowing narrowing) {
  int64_t along = matrix.layout().runAlong(0).highest() > 1 ? 0 : 1;
  return {rows, matrix.extent(1), along, along == 0 ? rows : matrix.extent(1),
          [=, &kernel](const Point &point, Lanes lanes) {
            return kernel.splat(factorsOf(kernel, operand, matrix.load(point, lanes), narrowing),
                                lanes.width);
          }};
}

Operands::Operands(const WorkGroup &kernel, const Index &gemm)
    : a(operandA(kernel, gemm)), b(operandB(kernel, gemm)),
      epilogue(kernel.epilogue().viewed(
          [&](const Buffer &tensor) { return resultOf(kernel, tensor, gemm); })) {}

} // namespace tenon::gpu
