#include "runtime/opencl/ProgramCache.h"

#include "runtime/Error.h"
#include "runtime/file/ModuleFormat.h"
#include "runtime/system/Descriptor.h"

#include <filesystem>

namespace tenon::runtime::opencl {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t entryVersion = 1;
constexpr size_t longestLog = 4000;

/// What comes before the binary in an entry's file.
struct EntryHeader {
  uint64_t version, key, checksum;
};

uint64_t checksumOf(std::initializer_list<std::string_view> parts) {
  format::Checksum checksum;
  for (std::string_view part : parts) {
    checksum.add(part.size());
    checksum.add(part);
  }
  return checksum.value();
}

/// Empty if there is to be no cache.
fs::path cacheFolder() {
  if (const char *folder = secure_getenv("TENON_CACHE_DIR"))
    return *folder ? fs::path(folder) / "opencl" : fs::path();
  if (const char *folder = secure_getenv("XDG_CACHE_HOME"); folder && *folder)
    return fs::path(folder) / "tenon/opencl";
  if (const char *folder = secure_getenv("HOME"); folder && *folder)
    return fs::path(folder) / ".cache/tenon/opencl";
  return {};
}

cl_int build(const Connection &connection, cl_program program, const std::string &options) {
  return api().BuildProgram(program, 1, &connection.device.id, options.c_str(), nullptr, nullptr);
}

ProgramHandle buildFromSource(const Connection &connection, std::string_view source,
                              const std::string &options) {
  const char *text = source.data();
  size_t length = source.size();
  auto program = create<ProgramHandle>("create a program", api().CreateProgramWithSource,
                                       connection.context.get(), 1, &text, &length);
  if (cl_int code = build(connection, program.get(), options))
    fail(TENON_DEVICE_ERROR, "OpenCL cannot build the module's kernels for ",
         quote(connection.device.name), " (error ", code, "):\n",
         queryText(api().GetProgramBuildInfo, program.get(), connection.device.id,
                   CL_PROGRAM_BUILD_LOG)
             .substr(0, longestLog));
  return program;
}

/// Null unless the entry is sound and the driver takes it.
ProgramHandle loadEntry(const Connection &connection, const fs::path &path, uint64_t key,
                        const std::string &options) {
  std::string entry = readFile(path);
  if (entry.size() <= sizeof(EntryHeader))
    return nullptr;
  auto header = format::readRecord<EntryHeader>(entry, 0);
  std::string_view binary = std::string_view(entry).substr(sizeof header);
  if (header.version != entryVersion || header.key != key ||
      header.checksum != checksumOf({binary}))
    return nullptr;

  const auto *bytes = reinterpret_cast<const unsigned char *>(binary.data());
  size_t length = binary.size();
  ProgramHandle program(api().CreateProgramWithBinary(
      connection.context.get(), 1, &connection.device.id, &length, &bytes, nullptr, nullptr));
  if (!program || build(connection, program.get(), options) != CL_SUCCESS)
    return nullptr;
  return program;
}

void storeEntry(cl_program program, const fs::path &path, uint64_t key) {
  auto length = query<size_t>(api().GetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
  std::string entry(sizeof(EntryHeader) + length, '\0');
  char *binary = entry.data() + sizeof(EntryHeader);
  check(api().GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, nullptr),
        "give a program's binary");
  EntryHeader header{entryVersion, key, checksumOf({{binary, length}})};
  std::memcpy(entry.data(), &header, sizeof header);
  replaceFile(path, entry);
}

} // namespace

ProgramHandle buildProgram(const Connection &connection, std::string_view source,
                           const std::string &options) {
  fs::path folder = cacheFolder();
  std::error_code error;
  if (!folder.empty())
    fs::create_directories(folder, error);
  if (folder.empty() || error)
    return buildFromSource(connection, source, options);

  const DeviceInfo &device = connection.device;
  uint64_t key =
      checksumOf({source, options, device.platform, device.name, device.version, device.driver});
  fs::path path = folder / concat(key, ".bin");
  if (ProgramHandle program = loadEntry(connection, path, key, options))
    return program;

  ProgramHandle program = buildFromSource(connection, source, options);
  try {
    storeEntry(program.get(), path, key);
  } catch (const Error &) {
    // The next load builds it again.
  }
  return program;
}

} // namespace tenon::runtime::opencl
