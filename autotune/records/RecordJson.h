// One record as JSON. docs/formats.md gives the fields.
#pragma once

#include "autotune/records/Record.h"

namespace tenon::autotune {

/// How the text of every record starts.
inline constexpr llvm::StringLiteral recordOpening = R"({"format":)";

/// On one line.
std::string toJson(const Record &record);

/// Nothing, for a record of a later format. An error says only what is wrong with `text`.
Expected<std::optional<Record>> recordFromJson(StringRef text);

enum class Syntax {
  Whole,
  Cut, ///< the start of some valid JSON
  Invalid,
};

Syntax syntaxOf(StringRef text);

} // namespace tenon::autotune
