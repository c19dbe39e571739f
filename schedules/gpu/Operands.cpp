#include "schedules/gpu/Operands.h"

#include "schedules/Window.h"
#include "schedules/cpu/gemm/Gemm.h"
#include "schedules/gpu/Taps.h"

namespace tenon::gpu {
namespace {

Operand matrixOperand(const Kernel &kernel, const Buffer &matrix, Extent lines,
                      Narrowing narrowing = {}) {
  int64_t along = matrix.layout().runAlong(0) > 1 ? 0 : 1;
  return {lines, along, along == 0 ? lines : matrix.extent(1),
          [=, &kernel](const Point &point, Lanes lanes) {
            return kernel.splat(widen(matrix.load(point, lanes), narrowing), lanes.width);
          }};
}

Buffer matrixOf(const Kernel &kernel, const Buffer &tensor, const Index &product) {
  Shape shape = tensor.layout().shape();
  return tensor.fixed(kernel.split(product, ArrayRef(shape).drop_back(2)));
}

Operand leftOf(const Kernel &kernel, const Index &product) {
  GemmShape shape(kernel.op);
  const Buffer &input = kernel.arguments[0];
  if (isa<MatmulOp>(kernel.op))
    return matrixOperand(kernel, matrixOf(kernel, input, product), shape.rows);

  Window window(kernel.op);
  Extent channels = input.extent(1) / shape.batch;
  Shape pixels{input.extent(0)}, taps(window.extents);
  llvm::append_range(pixels, window.output);
  taps.push_back(channels);
  bool isChannelsLast = channels > 1 && input.layout().runAlong(1) > 1;
  return {shape.rows, isChannelsLast, isChannelsLast ? channels : 1,
          [=, &kernel](const Point &point, Lanes lanes) {
            Point pixel = kernel.split(point[0], pixels), tap = kernel.split(point[1], taps);
            pixel.insert(pixel.begin() + 1, product * channels + tap.pop_back_val());
            return loadTap(kernel, pixel, tap, lanes.width, Combiner::Sum);
          }};
}

Operand rightOf(const Kernel &kernel, const Index &product) {
  GemmShape shape(kernel.op);
  const Buffer &weight = kernel.arguments[1];
  if (std::optional<Packing> packing = choiceOf(kernel.op).preferences.packing) {
    auto panels = std::get<PanelPacking>(*packing);
    Extent columns = roundUp(shape.columns, panels.width);
    Layout layout = *Layout::plain({shape.batch, columns / panels.width, shape.depth, panels.width})
                         .transposed({0, 1, 3, 2})
                         .reshaped({shape.batch, columns, shape.depth});
    return matrixOperand(kernel, weight.viewed(layout).fixed(0, product), columns,
                         panels.narrowing);
  }
  Buffer matrix = isa<MatmulOp>(kernel.op) ? matrixOf(kernel, weight, product)
                                           : weight.viewed(weightMatrix(kernel.op, weight.layout()))
                                                 .fixed(0, 0)
                                                 .from(1, product * shape.columns);
  return matrixOperand(kernel, matrix.transposed({1, 0}), shape.columns);
}

Buffer resultOf(const Kernel &kernel, const Buffer &tensor, const Index &product) {
  if (isa<MatmulOp>(kernel.op))
    return matrixOf(kernel, tensor, product);
  GemmShape shape(kernel.op);
  auto order = llvm::to_vector(llvm::seq(rankOf(kernel.op->getResult(0))));
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return tensor.viewed(*tensor.layout().transposed(order).reshaped({shape.rows, tensor.extent(1)}))
      .from(1, product * shape.columns);
}

} // namespace

GemmShape::GemmShape(Operation *op) {
  ArrayRef<Extent> result = shapeOf(op->getResult(0));
  if (auto conv = dyn_cast<ConvOp>(op)) {
    batch = static_cast<int64_t>(conv.getGroups());
    rows = result[0] * countOf(result.drop_front(2));
    depth = countOf(shapeOf(conv.getWeight()).drop_front());
    columns = result[1] / batch;
  } else {
    batch = countOf(result.drop_back(2));
    rows = result.end()[-2];
    depth = shapeOf(op->getOperand(0)).back();
    columns = result.back();
  }
}

Operands::Operands(const WorkGroup &kernel, const Index &product)
    : left(leftOf(kernel, product)), right(rightOf(kernel, product)),
      epilogue(kernel.epilogue().viewed(
          [&](const Buffer &tensor) { return resultOf(kernel, tensor, product); })) {}

} // namespace tenon::gpu
