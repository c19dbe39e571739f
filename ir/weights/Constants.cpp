#include "ir/weights/Constants.h"

#include "ir/ControlFlow.h"
#include "ir/support/Invariant.h"

#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/SetVector.h"

namespace tenon {
namespace {

/// Constants up to this size are attributes, so that equal ones merge and print in full.
constexpr size_t largestAttribute = 256;

template <typename T>
void copyElements(const ConstantView &view, char *destination) {
  Integers shape(fixed(view.layout.shape()));
  std::vector<int64_t> inner = view.offsetsAlong(std::ssize(shape) - 1);
  Integers index(shape.size(), 0);
  for (int64_t rows = llvm::product_of(shape) / shape.back(); rows > 0; --rows) {
    int64_t row = view.layout.offsetOf(asExtents(index)).fixed();
    for (int64_t offset : inner) {
      T element = view.at<T>(row + offset);
      std::memcpy(destination, &element, sizeof(T));
      destination += sizeof(T);
    }
    for (int64_t d = std::ssize(shape) - 2; d >= 0 && ++index[d] == shape[d]; --d)
      index[d] = 0;
  }
}

} // namespace

Value createConstant(OpBuilder &builder, Location location, mlir::RankedTensorType type,
                     ArrayRef<char> bytes, std::shared_ptr<const void> owner) {
  if (bytes.size() <= largestAttribute)
    return ConstantOp::create(builder, location, type,
                              mlir::DenseElementsAttr::getFromRawBuffer(type, bytes), nullptr);
  if (!owner) {
    auto copy = std::make_shared<std::vector<char>>(bytes.begin(), bytes.end());
    bytes = *copy;
    owner = copy;
  }
  mlir::AsmResourceBlob blob(bytes, 1, [owner](void *, size_t, size_t) {}, false);
  // Keys are never removed, so their count makes an unused one. MLIR's own search for an unused key
  // takes linear time.
  std::string key;
  mlir::DenseResourceElementsHandle::getManagerInterface(builder.getContext())
      .getBlobManager()
      .getBlobMap([&](const auto &blobs) { key = "w" + std::to_string(blobs.size()); });
  auto constant =
      ConstantOp::create(builder, location, type,
                         mlir::DenseResourceElementsAttr::get(type, key, std::move(blob)), nullptr);
  constant->setAttr("owner", builder.getUnitAttr());
  return constant;
}

std::vector<int64_t> ConstantView::offsetsAlong(int64_t dimension) const {
  std::vector<int64_t> offsets{0};
  for (Factor factor : layout.dimensions[dimension]) {
    std::vector<int64_t> finer;
    finer.reserve(offsets.size() * factor.extent.fixed());
    for (int64_t outer : offsets)
      for (int64_t digit = 0; digit < factor.extent; ++digit)
        finer.push_back(outer + digit * factor.stride.fixed());
    offsets = std::move(finer);
  }
  return offsets;
}

void ConstantView::copyTo(char *destination) const {
  Shape shape = layout.shape();
  if (countOf(shape) == 0)
    return;
  if (layout.dimensions == Layout::plain(shape).dimensions)
    std::memcpy(destination, data + layout.offset.fixed() * elementBytes,
                countOf(shape) * elementBytes);
  else if (elementBytes == 1)
    copyElements<int8_t>(*this, destination);
  else if (elementBytes == 2)
    copyElements<int16_t>(*this, destination);
  else if (elementBytes == 4)
    copyElements<int32_t>(*this, destination);
  else
    copyElements<int64_t>(*this, destination);
}

std::optional<ConstantView> viewConstant(Value value) {
  auto constant = rootOf(value).getDefiningOp<ConstantOp>();
  if (!constant)
    return std::nullopt;
  ArrayRef<Extent> shape = shapeOf(constant);
  Layout stored = Layout::plain(shape);
  const char *data = nullptr;
  if (auto dense = dyn_cast<mlir::DenseElementsAttr>(constant.getValue())) {
    data = dense.getRawData().data();
    if (dense.isSplat())
      stored = Layout::plain(Shape(shape.size(), 1)).broadcast(shape);
  } else {
    data = cast<mlir::DenseResourceElementsAttr>(constant.getValue()).getData().data();
    invariant(data || countOf(shape) == 0, "the constant's resource holds its data");
  }
  std::optional<Layout> layout = layoutFromRoot(value, stored);
  if (!layout || layout->offset.isOpen() || layout->footprint().isOpen())
    return std::nullopt;
  for (const Factors &factors : layout->dimensions)
    if (llvm::any_of(factors, [](Factor factor) { return factor.stride.isOpen(); }))
      return std::nullopt;
  return ConstantView{data, *layout, bytesOf(elementOf(value))};
}

void freeBlob(ConstantOp constant) {
  if (constant->hasAttr("owner"))
    cast<mlir::DenseResourceElementsAttr>(constant.getValue())
        .getRawHandle()
        .getResource()
        ->setBlob({});
}

void eraseWithOperands(Operation *op) {
  SmallVector<Operation *> dead{op};
  while (!dead.empty()) {
    Operation *next = dead.pop_back_val();
    llvm::SmallSetVector<Operation *, 4> producers;
    for (Value operand : next->getOperands())
      if (Operation *producer = operand.getDefiningOp())
        producers.insert(producer);
    if (auto constant = dyn_cast<ConstantOp>(next))
      freeBlob(constant);
    next->erase();
    llvm::copy_if(producers, std::back_inserter(dead), [](Operation *producer) {
      // A branch or a loop may also give a symbol its value.
      return producer->use_empty() && !isCall(producer);
    });
  }
}

} // namespace tenon
