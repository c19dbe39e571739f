// Feeds the ONNX importer arbitrary bytes. It must refuse them as bad input, or build valid ops.
#include "compiler/onnx/Import.h"
#include "compiler/onnx/Schema.pb.h"

#include <random>

using namespace tenon;

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's own mutator
extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t limit);

namespace {

template <typename Message>
Message *anyOf(google::protobuf::RepeatedPtrField<Message> *list, std::minstd_rand &dice) {
  return list->empty() ? nullptr : list->Mutable(static_cast<int>(dice() % list->size()));
}

google::protobuf::MessageLite *anyPart(proto::GraphProto &graph, std::minstd_rand &dice) {
  proto::NodeProto *node = anyOf(graph.mutable_node(), dice);
  proto::AttributeProto *attribute = node ? anyOf(node->mutable_attribute(), dice) : nullptr;
  proto::ValueInfoProto *input = anyOf(graph.mutable_input(), dice);
  if (attribute && attribute->has_g() && dice() % 2)
    return anyPart(*attribute->mutable_g(), dice);
  google::protobuf::MessageLite *parts[] = {
      node, attribute, anyOf(graph.mutable_initializer(), dice),
      input ? input->mutable_type()->mutable_tensor_type()->mutable_shape() : nullptr};
  return parts[dice() % std::size(parts)];
}

/// Changes the part's bytes until they parse. False if they never did.
bool mutate(google::protobuf::MessageLite &part) {
  std::string before = part.SerializeAsString();
  for (int attempt = 0; attempt < 16; ++attempt) {
    std::vector<uint8_t> bytes(before.begin(), before.end());
    bytes.resize(before.size() + 16);
    size_t size = LLVMFuzzerMutate(bytes.data(), before.size(), bytes.size());
    if (part.ParseFromArray(bytes.data(), static_cast<int>(size)))
      return true;
  }
  return false;
}

} // namespace

/// Most changes to a file's bytes spoil a length, so three in four change one message instead.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed) {
  std::minstd_rand dice(seed);
  proto::ModelProto model;
  if (dice() % 4 && model.ParseFromArray(data, static_cast<int>(size))) {
    google::protobuf::MessageLite *part = anyPart(*model.mutable_graph(), dice);
    if (part && mutate(*part) && model.SerializeToArray(data, static_cast<int>(limit)))
      return model.ByteSizeLong();
  }
  return LLVMFuzzerMutate(data, size, limit);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  // A context takes longer to make than a model to import, but never frees what it is given.
  static std::unique_ptr<mlir::MLIRContext> context;
  if (static int64_t runs = 0; runs++ % 256 == 0)
    context = std::make_unique<mlir::MLIRContext>(mlir::MLIRContext::Threading::DISABLED);

  ModelSource source{.bytes = {reinterpret_cast<const char *>(data), size}};
  // A model may rightly take seconds to reach a limit, which would starve the search.
  auto isSlow = [looks = 0]() mutable { return ++looks > 1; };
  ImportOptions options{
      .state = {.tiesCaches = size % 2 && StringRef(source.bytes).contains("present")}};
  llvm::handleAllErrors(importOnnx(*context, source, options, isSlow).takeError(),
                        [](const Failure &failure) {
                          if (failure.fault != Fault::BadInput)
                            llvm::report_fatal_error(StringRef(failure.text));
                        });
  return 0;
}
