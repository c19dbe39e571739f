// Prints how close in meaning each text is to a question.
#include <tenon/runtime.hpp>

#include <cctype>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <numeric>
#include <sstream>
#include <unordered_map>

/// BERT's WordPiece, for ASCII text. Other scripts need a library that knows Unicode.
class Tokenizer {
public:
  explicit Tokenizer(const std::string &path) {
    std::ifstream file(path);
    if (!file)
      throw std::runtime_error("cannot open " + path);
    for (std::string piece; std::getline(file, piece);)
      vocabulary.emplace(piece, vocabulary.size());
  }

  std::vector<int64_t> encode(const std::string &text) const {
    std::string spaced;
    for (unsigned char letter : text)
      spaced += std::ispunct(letter) ? std::string{' ', char(letter), ' '}
                                     : std::string{char(std::tolower(letter))};
    std::vector<int64_t> ids{vocabulary.at("[CLS]")};
    std::istringstream words(spaced);
    for (std::string word; words >> word;)
      for (int64_t id : piecesOf(word))
        ids.push_back(id);
    ids.resize(std::min(ids.size(), mostTokens - 1));
    ids.push_back(vocabulary.at("[SEP]"));
    return ids;
  }

private:
  static constexpr size_t mostTokens = 256;

  /// Takes the longest piece that the vocabulary has, again and again.
  std::vector<int64_t> piecesOf(const std::string &word) const {
    std::vector<int64_t> ids;
    for (size_t begin = 0, end = word.size(); begin < word.size();) {
      auto found = vocabulary.find((begin ? "##" : "") + word.substr(begin, end - begin));
      if (found != vocabulary.end()) {
        ids.push_back(found->second);
        begin = std::exchange(end, word.size());
      } else if (--end == begin) {
        return {vocabulary.at("[UNK]")};
      }
    }
    return ids;
  }

  std::unordered_map<std::string, int64_t> vocabulary;
};

static float dot(const std::vector<float> &left, const std::vector<float> &right) {
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0f);
}

/// The mean over the tokens, scaled to length 1.
static std::vector<float> embed(tenon::Context &context, const std::vector<int64_t> &ids) {
  std::vector<int64_t> mask(ids.size(), 1), types(ids.size(), 0);
  const int64_t shape[] = {1, int64_t(ids.size())};

  // Given no outputs, a run allocates them. The context keeps their memory for the next run.
  TenonTensor tokens =
      context.run({tenon::makeTensor(ids.data(), shape), tenon::makeTensor(mask.data(), shape),
                   tenon::makeTensor(types.data(), shape)})[0];

  const float *values = tenon::elementsOf<float>(tokens);
  std::vector<float> sum(tokens.shape[2]);
  for (size_t index = 0; index < tenon::elementCount(tokens); ++index)
    sum[index % sum.size()] += values[index];
  float length = std::sqrt(dot(sum, sum));
  for (float &value : sum)
    value /= length;
  return sum;
}

int main(int argc, char **argv) try {
  if (argc < 5) {
    std::fputs("usage: embed MODULE VOCABULARY QUESTION TEXT...\n", stderr);
    return 2;
  }
  tenon::Module module(argv[1]);
  tenon::Context context(module);
  Tokenizer tokenizer(argv[2]);

  std::vector<float> question = embed(context, tokenizer.encode(argv[3]));
  for (int at = 4; at < argc; ++at)
    std::printf("%.3f %s\n", dot(question, embed(context, tokenizer.encode(argv[at]))), argv[at]);
  return 0;
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
