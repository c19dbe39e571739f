#include "runtime/file/Container.h"

#include "runtime/Error.h"
#include "runtime/file/ModuleFormat.h"

#include <vector>

namespace tenon::runtime {
namespace {

using format::readRecord;

struct Section {
  std::string_view name, contents;
};

[[noreturn]] void damaged(std::string_view name, std::string_view why) {
  fail(TENON_BAD_MODULE, name, " is damaged: ", why, "; compile or copy it again");
}

std::string_view describeForeign(std::string_view file) {
  if (file.empty())
    return "it is empty";
  if (file.starts_with("version https://git-lfs"))
    return "it is a Git LFS pointer; fetch the file with `git lfs pull`";
  if (file.starts_with("!<arch>"))
    return "it is a static archive, which is linked into a program";
  if (file.starts_with('\x08'))
    return "it looks like an ONNX model; make a module of it with `tenon compile`";
  return "it is not an ELF file";
}

class Reader {
public:
  Reader(std::string_view file, std::string_view name) : file(file), name(name) {
    if (isWasm()) {
      readWasmSections();
      return;
    }
    if (!file.starts_with(ELFMAG))
      notModule(describeForeign(file));
    elf = readRecord<Elf64_Ehdr>(slice(0, sizeof elf), 0);
    if (elf.e_ident[EI_CLASS] != ELFCLASS64 || elf.e_ident[EI_DATA] != ELFDATA2LSB)
      notModule("it is not 64-bit little-endian ELF");
    readSections();
  }

  Container read() const {
    format::Header header = readHeader();
    Container container{.manifest = find(format::manifestSection, header.manifestBytes),
                        .weights = find(format::weightSection, header.weightBytes),
                        .weightChecksum = header.weightChecksum,
                        .isWebAssembly = isWasm()};
    if (!container.weights.empty() && (container.weights.data() - file.data()) % 64 != 0)
      damaged(name, "its weights are not aligned");

    format::Checksum checksum;
    checksum.add(container.manifest);
    for (const Section &section : sections) {
      if (!section.name.starts_with(format::blobSectionPrefix))
        continue;
      std::string_view blobName = section.name.substr(format::blobSectionPrefix.size());
      container.blobs[blobName] = section.contents;
      checksum.add(blobName);
      checksum.add(section.contents);
    }
    if (checksum.value() != header.manifestChecksum)
      damaged(name, "the checksum of its manifest is wrong");
    if (codeChecksum() != header.codeChecksum)
      damaged(name, "the checksum of its code is wrong");
    return container;
  }

private:
  bool isWasm() const { return file.starts_with(format::wasmMagic); }

  [[noreturn]] void notModule(std::string_view why) const {
    fail(TENON_BAD_MODULE, name, " is not a Tenon module: ", why);
  }

  std::string_view slice(uint64_t offset, uint64_t bytes) const {
    if (offset > file.size() || bytes > file.size() - offset)
      damaged(name, concat("it is truncated, with ", file.size(), " bytes where a part ends at ",
                           offset + bytes));
    return file.substr(offset, bytes);
  }

  void readSections() {
    slice(elf.e_shoff, elf.e_shnum * sizeof(Elf64_Shdr));
    if (elf.e_shstrndx >= elf.e_shnum)
      damaged(name, "its table of sections is missing");
    Elf64_Shdr nameTable = format::readSection(file, elf, elf.e_shstrndx);
    std::string_view names = slice(nameTable.sh_offset, nameTable.sh_size);
    for (unsigned index = 0; index < elf.e_shnum; ++index) {
      Elf64_Shdr section = format::readSection(file, elf, index);
      if (section.sh_type != SHT_PROGBITS || section.sh_name >= names.size())
        continue;
      std::string_view rest = names.substr(section.sh_name);
      sections.push_back(
          {rest.substr(0, rest.find('\0')), slice(section.sh_offset, section.sh_size)});
    }
  }

  /// Reads an unsigned LEB128 number of up to five bytes, and moves `offset` past it.
  uint64_t readNumber(uint64_t &offset) const {
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 35; shift += 7) {
      auto byte = static_cast<uint8_t>(slice(offset++, 1)[0]);
      number |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80)
        break;
    }
    return number;
  }

  void readWasmSections() {
    for (uint64_t start = format::wasmMagic.size(), end; start < file.size(); start = end) {
      uint64_t offset = start + 1, bytes = readNumber(offset);
      end = offset + slice(offset, bytes).size();
      if (bool isCustom = file[start] == 0; !isCustom)
        continue;
      uint64_t nameBytes = readNumber(offset);
      if (offset + nameBytes > end)
        damaged(name, "the name of a section is longer than the section");
      sections.push_back(
          {slice(offset, nameBytes), slice(offset + nameBytes, end - offset - nameBytes)});
      if (sections.back().name == format::headerSection)
        wasmCode = file.substr(0, start);
    }
  }

  const Section *find(std::string_view sectionName) const {
    for (const Section &section : sections)
      if (section.name == sectionName)
        return &section;
    return nullptr;
  }

  std::string_view find(std::string_view sectionName, uint64_t bytes) const {
    const Section *section = find(sectionName);
    if (!section || section->contents.size() != bytes)
      damaged(name, concat("its section ", sectionName, " is missing or has the wrong length"));
    return section->contents;
  }

  format::Header readHeader() const {
    const Section *section = find(format::headerSection);
    if (!section)
      notModule(isWasm()
                    ? "it is WebAssembly without Tenon's sections"
                    : "it is an ELF file without Tenon's sections, which llvm-strip also removes");
    std::string_view contents = section->contents;
    if (contents.size() < 8 || readRecord<uint32_t>(contents, 0) != format::magic)
      damaged(name, "its header is wrong");
    if (auto version = readRecord<uint32_t>(contents, 4); !format::isReadable(version))
      fail(TENON_UNSUPPORTED, name, " has format version ", version,
           ", but this runtime reads versions 1 to ", format::version,
           "; update Tenon or compile the model again");
    return readRecord<format::Header>(find(format::headerSection, sizeof(format::Header)), 0);
  }

  uint64_t codeChecksum() const {
    if (isWasm())
      return format::checksumOf(wasmCode);
    slice(elf.e_phoff, elf.e_phnum * sizeof(Elf64_Phdr));
    for (unsigned index = 0; index < elf.e_phnum; ++index)
      if (Elf64_Phdr segment = format::readSegment(file, elf, index); segment.p_type == PT_LOAD)
        slice(segment.p_offset, segment.p_filesz);
    return format::codeChecksum(file);
  }

  std::string_view file, name;
  Elf64_Ehdr elf;
  std::string_view wasmCode; ///< all that comes before Tenon's header
  std::vector<Section> sections;
};

} // namespace

Container readContainer(std::string_view file, std::string_view name) {
  return Reader(file, name).read();
}

void checkWeights(const Container &container, std::string_view name) {
  if (format::checksumOf(container.weights) != container.weightChecksum)
    damaged(name, "the checksum of its weights is wrong");
}

} // namespace tenon::runtime
