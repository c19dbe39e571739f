// What the writer and the reader of a module file agree on. docs/formats.md has the layout.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <elf.h>
#include <string_view>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tenon::format {

static_assert(std::endian::native == std::endian::little);

inline constexpr uint32_t version = 2;        ///< that the compiler writes
inline constexpr uint32_t magic = 0x4e4f4e54; // "TNON"
inline constexpr uint64_t weightAlignment = 4096;
inline constexpr std::string_view wasmMagic("\0asm\1\0\0\0", 8);

inline constexpr std::string_view headerSection = ".tenon.header";
inline constexpr std::string_view manifestSection = ".tenon.manifest";
inline constexpr std::string_view weightSection = ".tenon.weights";
inline constexpr std::string_view blobSectionPrefix = ".tenon.blob.";

constexpr bool isReadable(uint64_t found) { return found >= 1 && found <= version; }

/// Every version starts with `magic` and `version`.
struct Header {
  uint32_t magic;
  uint32_t version;
  uint64_t manifestBytes;
  uint64_t weightBytes;
  uint64_t codeChecksum;
  uint64_t manifestChecksum; ///< of the manifest, then each blob's name and bytes
  uint64_t weightChecksum;
};

class Checksum {
public:
  Checksum() { XXH64_reset(&state, 0); }
  void add(std::string_view bytes) { XXH64_update(&state, bytes.data(), bytes.size()); }
  void add(uint64_t number) { XXH64_update(&state, &number, sizeof number); }
  uint64_t value() const { return XXH64_digest(&state); }

private:
  XXH64_state_t state;
};

inline uint64_t checksumOf(std::string_view bytes) { return XXH64(bytes.data(), bytes.size(), 0); }

/// `offset` must leave room for a `Record`; it need not be aligned.
template <typename Record>
Record readRecord(std::string_view bytes, uint64_t offset) {
  Record record;
  std::memcpy(&record, bytes.data() + offset, sizeof record);
  return record;
}

inline Elf64_Phdr readSegment(std::string_view file, const Elf64_Ehdr &elf, unsigned index) {
  return readRecord<Elf64_Phdr>(file, elf.e_phoff + index * sizeof(Elf64_Phdr));
}

inline Elf64_Shdr readSection(std::string_view file, const Elf64_Ehdr &elf, unsigned index) {
  return readRecord<Elf64_Shdr>(file, elf.e_shoff + index * sizeof(Elf64_Shdr));
}

/// Covers what the dynamic loader acts on, and nothing that `strip` changes. The segments must lie
/// inside `file`.
inline uint64_t codeChecksum(std::string_view file) {
  auto elf = readRecord<Elf64_Ehdr>(file, 0);
  Checksum checksum;
  checksum.add(file.substr(0, offsetof(Elf64_Ehdr, e_entry)));
  uint64_t headerBytes = sizeof elf + elf.e_phnum * sizeof(Elf64_Phdr);
  for (unsigned index = 0; index < elf.e_phnum; ++index) {
    Elf64_Phdr segment = readSegment(file, elf, index);
    checksum.add(segment.p_type);
    checksum.add(segment.p_flags);
    checksum.add(segment.p_vaddr);
    checksum.add(segment.p_memsz);
    if (segment.p_type != PT_LOAD)
      continue;
    checksum.add(segment.p_align);
    std::string_view contents = file.substr(segment.p_offset, segment.p_filesz);
    if (segment.p_offset == 0 && contents.size() >= headerBytes)
      contents.remove_prefix(headerBytes);
    checksum.add(contents);
  }
  return checksum.value();
}

} // namespace tenon::format
