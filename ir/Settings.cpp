#include "ir/Settings.h"

#include "llvm/ADT/StringExtras.h"

namespace tenon {

int64_t Settings::operator[](StringRef key) const {
  auto found = values.find(std::string_view(key));
  return found == values.end() ? 0 : found->second;
}

std::string Settings::str() const {
  std::string text = name;
  for (const auto &[key, value] : values)
    text += " " + key + "=" + std::to_string(value);
  return text;
}

Expected<Settings> Settings::parse(StringRef text) {
  SmallVector<StringRef> words;
  llvm::SplitString(text, words);
  if (words.empty() || words.front().contains('='))
    return fail(Fault::IllegalSchedule, "'{0}' does not start with an algorithm's name", text);
  Settings settings{words.front().str(), {}};
  for (StringRef word : llvm::drop_begin(words)) {
    auto [key, digits] = word.split('=');
    if (digits.getAsInteger(10, settings.values[key.str()]))
      return fail(Fault::IllegalSchedule, "'{0}' in '{1}' is not of the form name=integer", word,
                  text);
  }
  return settings;
}

} // namespace tenon
