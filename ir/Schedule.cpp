#include "ir/Schedule.h"

#include "llvm/ADT/StringExtras.h"

namespace tenon {

std::string Schedule::str() const {
  std::string text = name;
  for (const auto &[key, value] : values)
    text += " " + key + "=" + std::to_string(value);
  return text;
}

Expected<Schedule> Schedule::parse(StringRef text) {
  SmallVector<StringRef> words;
  llvm::SplitString(text, words);
  if (words.empty() || words.front().contains('='))
    return fail(Fault::IllegalSchedule, "'{0}' does not start with an algorithm's name", text);
  Schedule schedule{words.front().str(), {}};
  for (StringRef word : llvm::drop_begin(words)) {
    auto [key, digits] = word.split('=');
    if (schedule.values.contains(key.str()))
      return fail(Fault::IllegalSchedule, "'{0}' gives the knob '{1}' twice", text, key);
    if (digits.getAsInteger(10, schedule.values[key.str()]))
      return fail(Fault::IllegalSchedule, "'{0}' in '{1}' is not of the form name=integer", word,
                  text);
  }
  return schedule;
}

} // namespace tenon
