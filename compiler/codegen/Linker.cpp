#include "compiler/codegen/Linker.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <mutex>
#include <pthread.h>

LLD_HAS_DRIVER(elf)
LLD_HAS_DRIVER(wasm)

namespace tenon {

/// LLD keeps its state in globals. A fork waits for the lock, which the child could never release.
static std::mutex oneAtATime;
[[maybe_unused]] static const int forkHandlers = pthread_atfork(
    [] { oneAtATime.lock(); }, [] { oneAtATime.unlock(); }, [] { oneAtATime.unlock(); });
namespace {

/// `words` are the linker's name and its flags.
Expected<std::string> link(std::vector<std::string> words, llvm::ArrayRef<std::string> objects) {
  // LLD reads and writes only named files.
  llvm::SmallString<128> folder;
  if (std::error_code code = llvm::sys::fs::createUniqueDirectory("tenon", folder))
    return fail(Fault::System, "cannot make a temporary folder to link in: {0}", code.message());
  llvm::scope_exit cleanUp([&] { std::ignore = llvm::sys::fs::remove_directories(folder); });

  std::string output = (folder + "/module").str();
  words.insert(words.end(), {"--threads=1", "-o", output});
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
    std::scoped_lock lock(oneAtATime);
    lld::DriverDef drivers[] = {{lld::Gnu, &lld::elf::link}, {lld::Wasm, &lld::wasm::link}};
    if (lld::lldMain(arguments, log, log, drivers).retCode != 0)
      return fail(Fault::System, "linking failed: {0}", messages);
  }
  auto linked = llvm::MemoryBuffer::getFile(output);
  if (!linked)
    return fail(Fault::System, "cannot read {0}: {1}", output, linked.getError().message());
  return (*linked)->getBuffer().str();
}

} // namespace

Expected<std::string> linkSharedObject(llvm::ArrayRef<std::string> objects) {
  return link({"ld.lld", "-shared", "-zdefs", "-znoexecstack", "--eh-frame-hdr",
               "--no-mmap-output-file", "--build-id=fast"},
              objects);
}

Expected<std::string> linkWebAssembly(llvm::ArrayRef<std::string> objects, int64_t unusedBytes) {
  return link({"wasm-ld", "--no-entry", "--import-memory", "--max-memory=4294967296",
               "--no-stack-first", "--global-base=" + std::to_string(unusedBytes), "--export-table",
               "--export-dynamic", "--export=__stack_pointer"},
              objects);
}

} // namespace tenon
