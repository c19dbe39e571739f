#include "compiler/onnx/ModelFile.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

namespace fs = llvm::sys::fs;

namespace tenon::onnx {
namespace {

/// What a file that is not a model seems to be, from its first bytes.
StringRef recognize(StringRef head) {
  if (head.empty())
    return "it is empty";
  if (head.starts_with("version https://git-lfs"))
    return "it is a Git LFS pointer. Fetch the file itself with `git lfs pull`";
  if (head.starts_with("PK\3\4") || head.starts_with("\x80\2") || head.starts_with("\x80\4"))
    return "it is a zip archive or a pickle, as a PyTorch checkpoint is. Export the model with "
           "torch.onnx.export";
  if (head.starts_with("\177ELF"))
    return "it is a compiled module or another program";
  if (head.starts_with("GGUF") || head.starts_with("\x89HDF") || head.substr(8, 2) == "{\"")
    return "it holds weights as GGUF, HDF5 or safetensors. Export the model to ONNX";
  if (head.substr(4, 4) == "ORTM" || head.substr(4, 4) == "TFL3")
    return "it is in the format of ONNX Runtime or TensorFlow Lite";
  if (head.ltrim().starts_with("<"))
    return "it is a web page";
  return "it is damaged, cut short or in another format";
}

/// Parses the file as a stream, so that its weights are in memory once. Gives its first bytes.
std::string parseFile(const std::string &path, proto::ModelProto &model, bool &parsed) {
  fs::file_status status;
  int descriptor = -1;
  std::error_code error = fs::status(path, status);
  if (!error)
    error = fs::is_directory(status) ? std::make_error_code(std::errc::is_a_directory)
                                     : fs::openFileForRead(path, descriptor);
  require(!error, "cannot read the model '{0}': {1}", path, error.message());
  llvm::scope_exit close([&] { (void)fs::closeFile(descriptor); });
  require(status.getSize() <= INT32_MAX,
          "'{0}' is over 2 GB, which no ONNX file can be: save its weights as external data", path);
  parsed = model.ParseFromFileDescriptor(descriptor);
  std::string head(32, 0);
  head.resize(
      llvm::expectedToOptional(fs::readNativeFileSlice(descriptor, {head.data(), head.size()}, 0))
          .value_or(0));
  return head;
}

} // namespace

ModelFile::ModelFile(const ModelSource &source) {
  bool parsed = false;
  std::string head(source.bytes.substr(0, 32));
  if (source.path.empty()) {
    require(source.bytes.size() <= INT32_MAX,
            "the model is over 2 GB: save it with external data, and give its path");
    parsed = model_.ParseFromArray(source.bytes.data(), static_cast<int>(source.bytes.size()));
  } else {
    head = parseFile(source.path, model_, parsed);
    folder_ = llvm::sys::path::parent_path(source.path);
  }
  require(parsed && model_.has_graph(), "{0} is not an ONNX model: {1}",
          source.path.empty() ? "the input" : "'" + source.path + "'", recognize(head));
}

std::string printable(StringRef name) {
  return llvm::json::isUTF8(name) ? name.str() : llvm::json::fixUTF8(name);
}

} // namespace tenon::onnx
