// Reads a model's file, and the weights in it or beside it.
#pragma once

#include "compiler/Options.h"
#include "compiler/onnx/Schema.pb.h"
#include "compiler/onnx/tensors/Tensor.h"

#include "llvm/Support/MemoryBuffer.h"

namespace tenon::onnx {

class ModelFile {
public:
  /// Refuses what is not an ONNX model, saying what it is if that can be told.
  explicit ModelFile(const ModelSource &source);

  const proto::ModelProto &model() const { return model_; }

  /// A constant that shares the bytes of `tensor`, which is part of `model()`, and outlives this.
  Tensor constant(Graph &graph, const proto::TensorProto &tensor);
  Tensor constant(Graph &graph, const proto::SparseTensorProto &tensor);

private:
  struct Bytes {
    ArrayRef<char> data;
    std::shared_ptr<const void> owner;
  };

  /// Row-major elements of `storedElement`'s type.
  const Bytes &bytesOf(const proto::TensorProto &tensor);
  Bytes decode(proto::TensorProto &tensor);
  Bytes mapExternal(const proto::TensorProto &tensor, uint64_t size);
  Bytes densify(const proto::SparseTensorProto &tensor);

  proto::ModelProto model_;
  std::optional<std::string> folder_;
  std::map<const void *, Bytes> decoded_;
  int64_t sparseRoom_ = limits::sparseBytes;
  llvm::StringMap<std::shared_ptr<llvm::MemoryBuffer>> mapped_;
};

/// Text from the file as valid UTF-8, which it need not be there.
std::string printable(StringRef name);

} // namespace tenon::onnx
