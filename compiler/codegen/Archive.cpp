#include "compiler/codegen/Archive.h"

#include "compiler/codegen/ObjectCode.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/Object/ArchiveWriter.h"

namespace tenon {
namespace {

/// Code addresses its data with 32-bit offsets, and the rest of the program needs room too.
constexpr uint64_t mostWeightBytes = uint64_t{3} << 29;

llvm::Constant *joined(llvm::LLVMContext &context, ArrayRef<WeightSpan> weights, uint64_t size) {
  std::string bytes(size, '\0');
  for (const WeightSpan &span : weights)
    llvm::copy(span.bytes, bytes.data() + span.offset);
  return llvm::ConstantDataArray::getString(context, bytes, /*AddNull=*/false);
}

Expected<std::string> weightObject(const Target &target, StringRef prefix,
                                   ArrayRef<WeightSpan> weights) {
  uint64_t size = weights.empty() ? 0 : weights.back().offset + weights.back().bytes.size();
  if (size > mostWeightBytes)
    return badInput("the weights take {0} MiB, and a program can link at most {1}; compile a "
                    "module, and load that",
                    size >> 20, mostWeightBytes >> 20);
  llvm::LLVMContext context;
  llvm::Module module("weights", context);
  setTarget(module, target);
  llvm::Constant *contents = joined(context, weights, size);
  llvm::GlobalVariable *symbol =
      module.getOrInsertGlobal((prefix + "_weights").str(), contents->getType());
  symbol->setInitializer(contents);
  symbol->setConstant(true);
  symbol->setAlignment(llvm::Align(64));
  return emitCode(module, target, CodeForm::Object);
}

} // namespace

Error writeArchive(int descriptor, ArrayRef<std::string> objects, const Target &target,
                   StringRef prefix, ArrayRef<WeightSpan> weights) {
  Expected<std::string> data = weightObject(target, prefix, weights);
  if (!data)
    return data.takeError();
  std::vector<std::string> names(objects.size() + 1);
  std::vector<llvm::NewArchiveMember> members;
  for (auto [number, name] : llvm::enumerate(names)) {
    name = llvm::formatv("{0}_{1}.o", prefix, number);
    members.emplace_back(
        llvm::MemoryBufferRef(number < objects.size() ? objects[number] : *data, name));
  }

  llvm::raw_fd_ostream file(descriptor, /*shouldClose=*/false);
  Error error = llvm::writeArchiveToStream(file, members, llvm::SymtabWritingMode::NormalSymtab,
                                           llvm::object::Archive::K_GNU, /*Deterministic=*/true,
                                           /*Thin=*/false);
  file.flush();
  error = llvm::joinErrors(std::move(error), llvm::errorCodeToError(file.error()));
  file.clear_error();
  if (error)
    return fail(Fault::System, "cannot write the archive: {0}", toString(std::move(error)));
  return Error::success();
}

} // namespace tenon
