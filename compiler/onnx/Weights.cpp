// The ways that a file stores a tensor's elements.
#include "compiler/onnx/ModelFile.h"
#include "compiler/onnx/tensors/Known.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace path = llvm::sys::path;

namespace tenon::onnx {
namespace {

template <typename Proto>
Shape shapeOf(const Proto &tensor) {
  Shape shape(tensor.dims().begin(), tensor.dims().end());
  limitRank(shape.size());
  checkShape(shape);
  return shape;
}

/// The low `width` bytes of each number. The field is freed.
template <typename Field>
std::string takeField(Field *field, size_t width) {
  std::string bytes(field->size() * width, 0);
  for (int i = 0; i < field->size(); ++i)
    std::memcpy(&bytes[i * width], &field->Get(i), width);
  Field().Swap(field);
  return bytes;
}

std::string takeBytes(proto::TensorProto &tensor, DType type) {
  if (tensor.has_raw_data())
    return std::move(*tensor.mutable_raw_data());
  size_t width = ceilDiv(bitsOf(type), 8);
  switch (type) {
  case DType::Float32:
    return takeField(tensor.mutable_float_data(), width);
  case DType::Float64:
    return takeField(tensor.mutable_double_data(), width);
  case DType::Int64:
    return takeField(tensor.mutable_int64_data(), width);
  case DType::UInt32:
  case DType::UInt64:
    return takeField(tensor.mutable_uint64_data(), width);
  default:
    return takeField(tensor.mutable_int32_data(), width);
  }
}

std::string unpackNibbles(ArrayRef<char> packed, int64_t count, DType type) {
  std::string bytes(count, 0);
  for (int64_t i = 0; i < count; ++i) {
    int nibble = packed[i / 2] >> (i % 2 * 4) & 15;
    bytes[i] = static_cast<char>(type == DType::Int4 ? (nibble ^ 8) - 8 : nibble);
  }
  return bytes;
}

Tensor namedConstant(Graph &graph, DType type, ArrayRef<Extent> shape, ArrayRef<char> bytes,
                     std::shared_ptr<const void> owner, StringRef name) {
  auto stored = tensorOf(shape, storedElement(graph.builder, type));
  Value value = createConstant(graph.builder, graph.location, stored, bytes, std::move(owner));
  if (!name.empty())
    value.getDefiningOp<ConstantOp>().setName(printable(name));
  return fromStored(graph, value, type);
}

} // namespace

ModelFile::Bytes ModelFile::mapExternal(const proto::TensorProto &tensor, uint64_t size) {
  StringRef location;
  uint64_t offset = 0, length = size;
  for (const proto::StringStringEntryProto &entry : tensor.external_data()) {
    StringRef key = entry.key(), text = entry.value();
    if (key == "location")
      location = text;
    else if (key == "offset" || key == "length")
      require(!text.getAsInteger(10, key == "offset" ? offset : length),
              "its external {0} is '{1}', which is not a number of bytes", key, text);
  }
  require(!location.empty() && !location.contains('\0') && !path::is_absolute(location) &&
              std::find(path::begin(location), path::end(location), "..") == path::end(location),
          "its external data is at '{0}', but must be a relative path inside the model's folder",
          location);
  require(folder_.has_value(),
          "its data is in the file '{0}', which only the model's path can find: give the path",
          location);

  std::shared_ptr<llvm::MemoryBuffer> &file = mapped_[location];
  llvm::SmallString<128> full(*folder_);
  path::append(full, location);
  if (!file) {
    require(llvm::sys::fs::is_regular_file(full), "its external data file '{0}' is missing", full);
    auto opened = llvm::MemoryBuffer::getFile(full, false, /*RequiresNullTerminator=*/false);
    require(bool(opened), "cannot read its external data file '{0}': {1}", full,
            opened.getError().message());
    file = std::move(*opened);
  }
  uint64_t available = file->getBufferSize();
  require(offset <= available && length <= available - offset,
          "it needs {0} bytes at offset {1} of '{2}', which has only {3}", length, offset, full,
          available);
  return {{file->getBufferStart() + offset, length}, file};
}

ModelFile::Bytes ModelFile::decode(proto::TensorProto &tensor) {
  auto owning = [](std::string bytes) {
    auto owner = std::make_shared<std::string>(std::move(bytes));
    return Bytes{{owner->data(), owner->size()}, owner};
  };
  DType type = dtypeOf(tensor.data_type());
  Shape shape = shapeOf(tensor);
  int64_t size = ceilDiv(countOf(shape) * bitsOf(type), 8);
  Bytes bytes = tensor.data_location() == proto::TensorProto::EXTERNAL
                    ? mapExternal(tensor, size)
                    : owning(takeBytes(tensor, type));
  require(std::ssize(bytes.data) == size, "it holds {0} bytes, but {1} of shape {2} takes {3}",
          bytes.data.size(), nameOf(type), toString(shape), size);
  return bitsOf(type) == 4 ? owning(unpackNibbles(bytes.data, countOf(shape), type)) : bytes;
}

const ModelFile::Bytes &ModelFile::bytesOf(const proto::TensorProto &tensor) {
  if (!decoded_.contains(&tensor)) {
    try {
      // The message is our own, and its bytes are moved out rather than copied.
      decoded_[&tensor] = decode(const_cast<proto::TensorProto &>(tensor));
    } catch (const Refusal &refusal) {
      refuse("tensor '{0}': {1}", tensor.name(), refusal.text);
    }
  }
  return decoded_[&tensor];
}

ModelFile::Bytes ModelFile::densify(const proto::SparseTensorProto &tensor) {
  std::string name = tensor.values().name();
  Shape shape = shapeOf(tensor);
  ArrayRef<char> values = bytesOf(tensor.values()).data, indices = bytesOf(tensor.indices()).data;
  int64_t width = ceilDiv(bitsOf(dtypeOf(tensor.values().data_type())), 8);
  int64_t count = std::ssize(values) / width;
  // Indices are either positions in row-major order, or one coordinate for each dimension.
  Shape radix = tensor.indices().dims_size() == 2 ? shape : Shape{productOf(shape)};
  require(tensor.indices().data_type() == proto::TensorProto::INT64 &&
              indices.size() == count * radix.size() * sizeof(int64_t),
          "sparse tensor '{0}' needs an int64 index for each of its {1} values", name, count);
  sparseRoom_ += limits::sparseRatio * std::ssize(values) - countOf(shape) * width;
  require(sparseRoom_ >= 0,
          "with '{0}' of shape {1}, the sparse tensors pass the limit of {2} bytes, and {3} for "
          "each one stored",
          name, toString(shape), limits::sparseBytes, limits::sparseRatio);

  auto dense = std::make_shared<std::vector<char>>(countOf(shape) * width);
  for (int64_t i = 0; i < count; ++i) {
    int64_t position = 0, index = 0;
    for (int64_t extent : fixed(radix)) {
      std::memcpy(&index, indices.data(), sizeof(index));
      indices = indices.drop_front(sizeof(index));
      require(index >= 0 && index < extent, "sparse tensor '{0}' has index {1}, outside [0, {2})",
              name, index, extent);
      position = position * extent + index;
    }
    std::memcpy(&(*dense)[position * width], &values[i * width], width);
  }
  return {*dense, dense};
}

Tensor ModelFile::constant(Graph &graph, const proto::TensorProto &tensor) {
  const Bytes &bytes = bytesOf(tensor);
  return namedConstant(graph, dtypeOf(tensor.data_type()), shapeOf(tensor), bytes.data, bytes.owner,
                       tensor.name());
}

Tensor ModelFile::constant(Graph &graph, const proto::SparseTensorProto &tensor) {
  if (!decoded_.contains(&tensor))
    decoded_[&tensor] = densify(tensor);
  const Bytes &bytes = decoded_[&tensor];
  return namedConstant(graph, dtypeOf(tensor.values().data_type()), shapeOf(tensor), bytes.data,
                       bytes.owner, tensor.values().name());
}

} // namespace tenon::onnx
