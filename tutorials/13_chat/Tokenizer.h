// SmolLM2's byte-pair encoding. It takes any character outside ASCII for a letter.
#pragma once

#include <fstream>
#include <regex>
#include <string>
#include <unordered_map>
#include <vector>

class Tokenizer {
public:
  explicit Tokenizer(const std::string &path) {
    std::ifstream file(path, std::ios::binary);
    if (!file)
      throw std::runtime_error("cannot open " + path);
    for (int length; (length = file.get()) != EOF;) {
      std::string &token = tokens.emplace_back(length, '\0');
      file.read(token.data(), length);
      ids.emplace(token, tokens.size() - 1);
    }
  }

  const std::string &textOf(int64_t id) const { return tokens.at(id); }
  int64_t idOf(const std::string &token) const { return ids.at(token); }

  /// Adds the tokens of `text` to `encoded`.
  void encode(const std::string &text, std::vector<int64_t> &encoded) const {
    static const std::regex word(R"('s|'t|'re|'ve|'m|'ll|'d| ?[^\s\d[:punct:]]+|\d)"
                                 R"(| ?[[:punct:]]+|\s+(?!\S)|\s+)");
    for (std::sregex_iterator found(text.begin(), text.end(), word), end; found != end; ++found)
      for (const std::string &piece : piecesOf(found->str()))
        encoded.push_back(idOf(piece));
  }

private:
  /// Joins the neighbours that make the earliest token, again and again.
  std::vector<std::string> piecesOf(const std::string &word) const {
    std::vector<std::string> pieces;
    for (char byte : word)
      pieces.emplace_back(1, byte);
    while (true) {
      size_t best = 0;
      int64_t earliest = INT64_MAX;
      for (size_t at = 1; at < pieces.size(); ++at) {
        auto joined = ids.find(pieces[at - 1] + pieces[at]);
        if (joined != ids.end() && joined->second < earliest) {
          best = at;
          earliest = joined->second;
        }
      }
      if (best == 0)
        return pieces;
      pieces[best - 1] += pieces[best];
      pieces.erase(pieces.begin() + best);
    }
  }

  std::vector<std::string> tokens;
  std::unordered_map<std::string, int64_t> ids;
};
