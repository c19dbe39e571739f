#include "schedules/gpu/Operands.h"

#include "ir/Choices.h"
#include "ir/support/Invariant.h"
#include "schedules/Window.h"
#include "schedules/emit/StagedInput.h"
#include "schedules/emit/Widening.h"
#include "schedules/gpu/Taps.h"

namespace tenon::gpu {
namespace {

Operand matrixOperand(const Kernel &kernel, int64_t operand, const Buffer &matrix, Extent rows,
                      Narrowing narrowing = {}) {
  int64_t along = matrix.layout().runAlong(0).highest() > 1 ? 0 : 1;
  return {rows, along, along == 0 ? rows : matrix.extent(1),
          [=, &kernel](const Point &point, Lanes lanes) {
            Expr stored = matrix.load(point, lanes);
            return kernel.splat(multipliesBytes(kernel.op) ? asFactors(kernel, stored, operand)
                                                           : widen(stored, narrowing),
                                lanes.width);
          }};
}

Buffer matrixOf(const Kernel &kernel, const Buffer &tensor, const Index &gemm) {
  Shape shape = tensor.layout().shape();
  return tensor.fixed(kernel.split(gemm, ArrayRef(shape).drop_back(2)));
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
  return {shape.m, isChannelsLast, isChannelsLast ? channels : 1,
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
  return matrixOperand(kernel, 1, kernel.arguments[1].viewed(layout).fixed(0, gemm), n,
                       panels.narrowing);
}

Operand operandA(const Kernel &kernel, const Index &gemm) {
  if (isa<ConvOp>(kernel.op))
    return windowsOperand(kernel, gemm);
  return matrixOperand(kernel, 0, matrixOf(kernel, kernel.arguments[0], gemm), gemmOf(kernel.op).m);
}

Operand operandB(const Kernel &kernel, const Index &gemm) {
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
  if (isa<MatmulOp>(kernel.op))
    return matrixOf(kernel, tensor, gemm);
  GemmShape shape = gemmOf(kernel.op);
  auto channelsLast = llvm::to_vector(llvm::seq(rankOf(kernel.op->getResult(0))));
  std::rotate(channelsLast.begin() + 1, channelsLast.begin() + 2, channelsLast.end());
  Layout matrix =
      unwrap(tensor.layout().transposed(channelsLast).reshaped({shape.m, tensor.extent(1)}));
  return tensor.viewed(matrix).from(1, gemm * shape.n);
}

} // namespace

GemmShape gemmOf(Operation *matmulOrConv) {
  auto conv = dyn_cast<ConvOp>(matmulOrConv);
  return conv ? GemmShape::of(conv) : GemmShape::of(cast<MatmulOp>(matmulOrConv));
}

Operands::Operands(const WorkGroup &kernel, const Index &gemm)
    : a(operandA(kernel, gemm)), b(operandB(kernel, gemm)),
      epilogue(kernel.epilogue().viewed(
          [&](const Buffer &tensor) { return resultOf(kernel, tensor, gemm); })) {}

} // namespace tenon::gpu
