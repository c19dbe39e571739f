#include "compiler/codegen/ModuleFile.h"

#include "runtime/file/ModuleFormat.h"

#include "llvm/Support/LEB128.h"
#include "llvm/Support/MathExtras.h"

#include <unistd.h>

namespace tenon {
namespace {

template <typename Record>
std::string_view bytesOf(const Record &record) {
  return {reinterpret_cast<const char *>(&record), sizeof record};
}

Error writeAt(int descriptor, std::string_view bytes, uint64_t offset) {
  while (!bytes.empty()) {
    ssize_t written = pwrite(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR)
      continue;
    if (written < 0)
      return fail(Fault::System, "cannot write the module: {0}",
                  std::generic_category().message(errno));
    bytes.remove_prefix(written);
    offset += written;
  }
  return Error::success();
}

/// Writes `parts`, which are in order, with zeros between them.
///
/// Each write is one whole huge page. A file system can then cache the file in such pages, and its
/// first load need not copy the weights into them.
Error writeParts(int descriptor, llvm::ArrayRef<WeightSpan> parts) {
  constexpr uint64_t hugePage = 2 << 20;
  auto endOf = [](const WeightSpan &part) { return part.offset + part.bytes.size(); };
  std::string page;
  for (uint64_t start = 0, size = endOf(parts.back()); start < size; start += hugePage) {
    uint64_t end = std::min(start + hugePage, size);
    page.assign(end - start, 0);
    parts = parts.drop_while([&](const WeightSpan &part) { return endOf(part) <= start; });
    for (const WeightSpan &part :
         parts.take_while([&](const WeightSpan &part) { return part.offset < end; })) {
      uint64_t from = std::max(start, part.offset), to = std::min(end, endOf(part));
      llvm::copy(part.bytes.slice(from - part.offset, to - from), &page[from - start]);
    }
    if (Error error = writeAt(descriptor, page, start))
      return error;
  }
  return Error::success();
}

/// `front`, and then `weights`, whose offsets count from `start`.
std::vector<WeightSpan> partsOf(const std::string &front, llvm::ArrayRef<WeightSpan> weights,
                                uint64_t start) {
  std::vector<WeightSpan> parts{{0, {front.data(), front.size()}}};
  for (const WeightSpan &span : weights)
    parts.push_back({start + span.offset, span.bytes});
  return parts;
}

/// An ELF file with no code, and no section but the table of names.
std::string emptyElf() {
  static constexpr char names[16] = "\0.shstrtab";
  Elf64_Ehdr elf{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_DYN,
      .e_version = EV_CURRENT,
      .e_shoff = sizeof elf + sizeof names,
      .e_ehsize = sizeof elf,
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = 2,
      .e_shstrndx = 1};
  Elf64_Shdr sections[2] = {
      {}, {.sh_name = 1, .sh_type = SHT_STRTAB, .sh_offset = sizeof elf, .sh_size = sizeof names}};
  return std::string(bytesOf(elf)).append(bytesOf(names)).append(bytesOf(sections));
}

/// Adds sections to an ELF file. The weights and the table of sections come last, so that any
/// truncation loses the table.
class ElfExtender {
public:
  explicit ElfExtender(std::string original)
      : front(std::move(original)), elf(format::readRecord<Elf64_Ehdr>(front, 0)) {
    for (unsigned index = 0; index < elf.e_shnum; ++index)
      sections.push_back(format::readSection(front, elf, index));
    names = front.substr(sections[elf.e_shstrndx].sh_offset, sections[elf.e_shstrndx].sh_size);
    if (elf.e_shoff + sections.size() * sizeof(Elf64_Shdr) == front.size())
      front.resize(elf.e_shoff);
  }

  void add(std::string_view name, std::string_view contents) {
    Elf64_Shdr &section = addSection(name, contents.size(), 8);
    section.sh_offset = append(contents);
  }

  Error finish(int descriptor, llvm::ArrayRef<WeightSpan> weights, uint64_t weightBytes) {
    Elf64_Shdr &weightSection =
        addSection(format::weightSection, weightBytes, format::weightAlignment);
    sections[elf.e_shstrndx].sh_offset = append(names);
    sections[elf.e_shstrndx].sh_size = names.size();
    weightSection.sh_offset = llvm::alignTo(front.size(), format::weightAlignment);
    elf.e_shoff = llvm::alignTo(weightSection.sh_offset + weightBytes, 8);
    elf.e_shnum = sections.size();
    front.replace(0, sizeof elf, bytesOf(elf));

    std::vector<WeightSpan> parts = partsOf(front, weights, weightSection.sh_offset);
    parts.push_back(
        {elf.e_shoff,
         {reinterpret_cast<const char *>(sections.data()), sections.size() * sizeof(Elf64_Shdr)}});
    return writeParts(descriptor, parts);
  }

private:
  Elf64_Shdr &addSection(std::string_view name, uint64_t bytes, uint64_t alignment) {
    sections.push_back({.sh_name = static_cast<Elf64_Word>(names.size()),
                        .sh_type = SHT_PROGBITS,
                        .sh_size = bytes,
                        .sh_addralign = alignment});
    names.append(name).push_back('\0');
    return sections.back();
  }

  uint64_t append(std::string_view contents) {
    uint64_t offset = llvm::alignTo(front.size(), 8);
    front.resize(offset);
    front += contents;
    return offset;
  }

  std::string front; ///< everything before the weights
  Elf64_Ehdr elf;
  std::vector<Elf64_Shdr> sections;
  std::string names;
};

/// Adds custom sections to a WebAssembly module, the weights last.
class WasmExtender {
public:
  explicit WasmExtender(std::string original) : front(std::move(original)) {}

  void add(std::string_view name, std::string_view contents) {
    front.append(heading(name, contents.size())).append(contents);
  }

  Error finish(int descriptor, llvm::ArrayRef<WeightSpan> weights, uint64_t weightBytes) {
    if (weightBytes > mostWeightBytes)
      return badInput("the weights take {0} MiB, and wasm32 has room for at most {1}",
                      weightBytes >> 20, mostWeightBytes >> 20);
    std::string last = heading(format::weightSection, weightBytes);
    uint64_t unpadded = front.size() + heading(paddingSection, 0).size() + last.size();
    add(paddingSection, std::string(llvm::alignTo(unpadded, 64) - unpadded, '\0'));
    front += last;
    return writeParts(descriptor, partsOf(front, weights, front.size()));
  }

private:
  static constexpr std::string_view paddingSection = ".tenon.padding";
  /// Engines refuse to read a longer file into one buffer.
  static constexpr uint64_t mostWeightBytes = uint64_t{2000} << 20;

  /// Its length depends only on the name.
  static std::string heading(std::string_view name, uint64_t contentBytes) {
    std::string bytes(1, '\0');
    llvm::raw_string_ostream out(bytes);
    llvm::encodeULEB128(llvm::getULEB128Size(name.size()) + name.size() + contentBytes, out, 5);
    llvm::encodeULEB128(name.size(), out);
    return bytes.append(name);
  }

  std::string front; ///< everything before the weights
};

Error describeWeights(llvm::ArrayRef<WeightSpan> weights, format::Header &header) {
  static constexpr char zeros[4096] = {};
  format::Checksum checksum;
  uint64_t end = 0;
  for (const WeightSpan &span : weights) {
    if (span.offset < end)
      return fail(Fault::Bug, "the weight at offset {0} overlaps the one before", span.offset);
    for (; end < span.offset; end += sizeof zeros)
      checksum.add({zeros, std::min<uint64_t>(sizeof zeros, span.offset - end)});
    checksum.add({span.bytes.data(), span.bytes.size()});
    end = span.offset + span.bytes.size();
  }
  header.weightBytes = end;
  header.weightChecksum = checksum.value();
  return Error::success();
}

} // namespace

Error writeModuleFile(int descriptor, llvm::ArrayRef<char> linked, llvm::StringRef manifestJson,
                      llvm::ArrayRef<WeightSpan> weights, llvm::ArrayRef<NamedBlob> blobs) {
  std::string code = linked.empty() ? emptyElf() : std::string(linked.begin(), linked.end());
  bool isWasm = code.starts_with(format::wasmMagic);
  bool isElf =
      code.size() >= sizeof(Elf64_Ehdr) && code.starts_with(ELFMAG) && code[EI_CLASS] == ELFCLASS64;
  if (!isElf && !isWasm)
    return fail(Fault::Bug, "a module's code must be a 64-bit ELF file, or WebAssembly");

  format::Checksum description;
  description.add(manifestJson);
  for (const NamedBlob &blob : blobs) {
    description.add(blob.name);
    description.add(blob.bytes);
  }
  format::Header header{.magic = format::magic,
                        .version = format::version,
                        .manifestBytes = manifestJson.size(),
                        .codeChecksum =
                            isWasm ? format::checksumOf(code) : format::codeChecksum(code),
                        .manifestChecksum = description.value()};
  if (Error error = describeWeights(weights, header))
    return error;

  auto extend = [&](auto file) {
    file.add(format::headerSection, bytesOf(header));
    file.add(format::manifestSection, manifestJson);
    for (const NamedBlob &blob : blobs)
      file.add(std::string(format::blobSectionPrefix).append(blob.name), blob.bytes);
    return file.finish(descriptor, weights, header.weightBytes);
  };
  return isWasm ? extend(WasmExtender(std::move(code))) : extend(ElfExtender(std::move(code)));
}

} // namespace tenon
