#include "compiler/codegen/Linker.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

namespace tenon {

Expected<std::string> linkSharedObject(llvm::ArrayRef<std::string> objects) {
  // LLD reads and writes only named files.
  llvm::SmallString<128> folder;
  if (std::error_code code = llvm::sys::fs::createUniqueDirectory("tenon", folder))
    return fail(Fault::System, "cannot make a temporary folder to link in: {0}", code.message());
  llvm::scope_exit cleanUp([&] { std::ignore = llvm::sys::fs::remove_directories(folder); });

  std::string output = (folder + "/module.so").str();
  std::vector<std::string> words{"ld.lld",
                                 "-shared",
                                 "-zdefs",
                                 "-znoexecstack",
                                 "--threads=1",
                                 "--eh-frame-hdr",
                                 "--no-mmap-output-file",
                                 "--build-id=fast",
                                 "-o",
                                 output};
  for (auto [number, object] : llvm::enumerate(objects)) {
    words.push_back(llvm::formatv("{0}/{1}.o", folder, number));
    std::error_code code;
    llvm::raw_fd_ostream file(words.back(), code);
    if (!code) {
      file << object;
      file.close();
      code = file.error();
      file.clear_error();
    }
    if (code)
      return fail(Fault::System, "cannot write {0}: {1}", words.back(), code.message());
  }

  std::string messages;
  llvm::raw_string_ostream log(messages);
  auto arguments = llvm::map_to_vector(words, [](const std::string &word) { return word.c_str(); });
  {
    // LLD keeps its state in globals.
    static std::mutex oneAtATime;
    std::scoped_lock lock(oneAtATime);
    if (lld::lldMain(arguments, log, log, {{lld::Gnu, &lld::elf::link}}).retCode != 0)
      return fail(Fault::System, "linking failed: {0}", messages);
  }
  auto linked = llvm::MemoryBuffer::getFile(output);
  if (!linked)
    return fail(Fault::System, "cannot read {0}: {1}", output, linked.getError().message());
  return (*linked)->getBuffer().str();
}

} // namespace tenon
